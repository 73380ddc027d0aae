// Estimates the error of adding up given terms, in the least accurate orders that kernels use.
#pragma once

#include <optional>
#include <span>

#include "oracle/arithmetic.hpp"

namespace numoracle::noise {

struct Adder {
  oracle::DeclaredArithmetic working;
  oracle::DeclaredArithmetic accumulator;
  // If tensor cores may add the terms, this has the worst figures among the profile's models.
  std::optional<oracle::TensorCore> core;
};

struct SumError {
  double total = 0;
  double sizes = 0;    // This is the sum of the terms' magnitudes.
  double squares = 0;  // This is the sum of their squares.
  double partial = 0;  // A partial sum is typically this large.
  double noise = 0;    // This is a standard deviation. It is `unknown` if the sum may overflow.
  double bias = 0;     // This is a magnitude.
};

// `aligned` is a magnitude that a tensor core may align the terms to, even if all are smaller.
SumError sum_error(std::span<const double> terms, const Adder& adder, double aligned = 0);

// Gives the largest error of Welford's running mean, in a few orders.
double running_mean_error(std::span<const double> values, double mean, const Adder& adder);

}  // namespace numoracle::noise
