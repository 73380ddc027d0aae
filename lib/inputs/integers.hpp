// Rounds drawn inputs to whole multiples of powers of two, on which a reference's sums are exact.
#pragma once

#include <map>
#include <string>

#include "inputs/draft.hpp"
#include "ir/program.hpp"

namespace numoracle::inputs {

// This says what the values of an input may be rounded to.
struct Leeway {
  double low = -infinity;
  double high = infinity;
  bool is_scale = false;  // A scale becomes a power of two.
};

// Rounds each input that `leeways` names to non-zero integers times a power of two of its own. The
// integers are as large as leaves every sum of the reference exact, and the values stay near those
// that were drawn.
void round_to_integers(const ir::Program& program, const std::map<std::string, Leeway>& leeways,
                       Tensors& inputs);

}  // namespace numoracle::inputs
