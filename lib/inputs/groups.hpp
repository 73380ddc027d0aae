// Defines the kinds of input group: the distributions that a shifting input is drawn from.
#pragma once

#include <cstdint>
#include <optional>

#include "inputs/draft.hpp"
#include "inputs/inputs.hpp"

namespace numoracle::inputs {

// A group means nothing to a kernel that lacks what it needs.
enum class Need {
  values,  // Any input that shifts will do.
  logits,
  sum,         // The reference adds up many terms, which the group makes exact.
  summed_axis  // An input that shifts has an axis that a sum runs along.
};

Need need_of(const Group& group);

// This is what the reference does with an input.
struct InputRole {
  bool is_logits = false;
  std::optional<int> summed_axis;  // The reference's longest sum runs along this axis.
  std::uint64_t case_seed = 0;     // This is the same for every input of the case.
};

void draw_shifted(TensorDraft& draft, const Group& group, const InputRole& role);

}  // namespace numoracle::inputs
