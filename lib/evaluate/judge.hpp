// This is the seam between campaigns and everything that judges outputs: oracles and baselines
// alike are prepared once for an input, and then judge the outputs of any number of builds.
#pragma once

#include <functional>

#include "tensor/tensor.hpp"

namespace numoracle {

// A rejection outranks an uncertified element.
enum class Verdict { accepted, inconclusive, rejected };

// A judge takes every declared output. It is safe to call from several threads at once.
using Judge = std::function<Verdict(const Tensors& outputs)>;

}  // namespace numoracle
