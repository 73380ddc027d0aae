// Makes requests whose outputs come from a plain run of some reference, which stands for a kernel.
#pragma once

#include <map>
#include <string>

#include "check/check.hpp"

namespace numoracle::check {

// The text must have fixed shapes and formats.
Tensors random_inputs(const std::string& text, std::uint64_t seed = 1);
Tensors outputs_of(const std::string& kernel, const Tensors& inputs);

// The reference is a text, or std:NAME.
Request request_for(const std::string& reference, Tensors inputs, Tensors outputs);

Judgement judged(const Request& request);

// Gives the tensor with one element changed.
Tensor with_element(const Tensor& tensor, std::int64_t position, double value);

}  // namespace numoracle::check
