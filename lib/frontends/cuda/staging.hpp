// Moves a dense tensor into and out of its buffer, whose gaps hold poison.
#pragma once

#include <span>

#include "frontends/cuda/invocation.hpp"

namespace numoracle::frontends {

// Sets the whole buffer for a run. `input` is the dense tensor, if the layout has one.
void stage(const BufferLayout& layout, const std::byte* input, std::span<std::byte> buffer);

// Copies the tensor to `output` unless that is null, and leaves the buffer spoiled. Returns false
// if the run changed a gap.
bool collect(const BufferLayout& layout, std::span<std::byte> buffer, std::byte* output);

}  // namespace numoracle::frontends
