// Defines the kinds of input group: the distributions that a shifting input is drawn from.
#pragma once

#include "inputs/draft.hpp"
#include "inputs/inputs.hpp"

namespace numoracle::inputs {

// Says whether the group changes logits alone, and so means nothing to a kernel without them.
bool needs_logits(const Group& group);

void draw_shifted(TensorDraft& draft, const Group& group, bool is_logits);

}  // namespace numoracle::inputs
