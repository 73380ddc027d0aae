// Makes the summaries of a row that the row rules of the calculus take.
#pragma once

#include "calculus/moments.hpp"
#include "calculus/sums.hpp"
#include "oracle/steps.hpp"

namespace numoracle::oracle::rules {

// Returns the arithmetic in which the step's reduction adds.
DeclaredArithmetic accumulator_of(const Call& call);
SumRule sum_rule_of(const Call& call);

RowTotals totals_of(const Bounds& row);
RowSquares squares_of(const Bounds& row, const RowTotals& totals);

// Returns the greatest `lo` and the greatest `hi`. The row must hold no NaN.
Interval greatest(const Bounds& row);

// Returns the greatest difference between two elements.
double span_of(const Bounds& row);

// Returns the first element that is uncertified, or else NaN, or else zero.
Interval missing_interval(const Bounds& row);

// Returns what a sum of the row is if some term is not finite, and otherwise zero.
Interval non_finite_total(Origin origin, const Arithmetic& accumulator, const Bounds& row);

// Bounds the rounding errors of adding `terms`, which have these totals, in the rule's mode.
double sum_error(const SumRule& rule, const Bounds& terms, const RowTotals& totals);

}  // namespace numoracle::oracle::rules
