// An online softmax may rescale its total by exp2(fma(old, log2e, -(new * log2e))). That is not
// quite 1 where the maximum stays, so a long chain drifts much further than noise allows. The drift
// follows from the maxima, though, and so it can be told from a fault of the same size.
#pragma once

#include <array>

#include "noise/box.hpp"

namespace numoracle::noise {

// Lanes take tiles of the line in turn, and rescale once for each tile.
struct Rescaling {
  std::int64_t lanes = 1;
  std::int64_t tile = 1;
  bool is_approximate =
      false;  // If true, exp2 is the GPU's ex2.approx, and is not correctly rounded.
};

// With more lanes or larger tiles than these, the drift is small enough to pass as noise.
inline constexpr std::array<Rescaling, 12> usual_rescalings{{{1, 1},
                                                             {2, 1},
                                                             {4, 1},
                                                             {8, 1},
                                                             {16, 1},
                                                             {32, 1},
                                                             {1, 32},
                                                             {1, 64},
                                                             {1, 1, true},
                                                             {2, 1, true},
                                                             {4, 1, true},
                                                             {8, 1, true}}};

// Gives the result of an operation that takes `logits`, as such a kernel drifts from `exact`.
Array with_drift(const ir::Node& node, const Array& logits, const Array& exact, Rescaling how);

}  // namespace numoracle::noise
