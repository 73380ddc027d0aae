// What the operations that add up many terms have in common.
#pragma once

#include <cmath>
#include <vector>

#include "noise/site.hpp"
#include "noise/sums.hpp"

namespace numoracle::noise {

using Line = std::vector<double>;

// These are the errors of each element of a result.
struct ResultErrors {
  Array shared;  // This noise comes from a sum, and elements that read the same sum share it.
  Array sums;    // This has the value of that sum.
  Array own;
  Array bias;

  explicit ResultErrors(const Shape& shape) : shared(shape), sums(shape), own(shape), bias(shape) {}

  void set(std::int64_t i, const SumError& error, double factor, double own_noise = 0) const {
    shared.data()[i] = error.noise * factor;
    sums.data()[i] = error.total;
    own.data()[i] = own_noise;
    bias.data()[i] = std::copysign(error.bias, error.total) * factor;
  }

  Disturbances disturbances(const NodeSite& site) const {
    return {noise_of(shared, sums), bias_of(bias, site.bias_kind(0)), noise_of(own, site.exact)};
  }
};

Adder adder_of(const NodeSite& site);

// This is sum_error(), but for a sum that may overflow if the softmax before it is divided out
// late.
SumError checked_sum(const NodeSite& site, const Adder& adder, const Line& terms,
                     double aligned = 0);

// Sets the errors of one line of a `softmax`, a `log_softmax` or a `logsumexp`.
void set_logit_errors(const NodeSite& site, const Adder& adder, const Line& line,
                      const Line& spreads, const ResultErrors& errors, Places place);

}  // namespace numoracle::noise
