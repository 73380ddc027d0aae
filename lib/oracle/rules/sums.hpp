// The rounding error of a sum in any order, which every reduction builds on.
#pragma once

#include "oracle/steps.hpp"

namespace numoracle::oracle::rules {

struct Totals {
  Interval exact;         // The sum without rounding.
  double positive = 0;    // The most that the positive terms can add up to,
  double negative = 0;    // and the negative ones, as a magnitude.
  double magnitudes = 0;  // Σ|x|
  double nonzero = 0;     // How many terms may be other than zero.
  // A power of two that divides every term; zero if some term is not one known number.
  double quantum = infinity;

  double largest_partial_sum() const { return larger(positive, negative); }
};

Totals totals_of(const Value& terms);

// The format in which the step's reduction adds.
Arithmetic accumulator_of(const Call& call);

// The most additions that one of `count` terms passes through.
double depth_of(const Call& call, double count);

// A bound on the rounding errors of adding `terms`, which have these totals.
double sum_error(const Call& call, const Arithmetic& accumulator, const Value& terms,
                 const Totals& totals);

}  // namespace numoracle::oracle::rules
