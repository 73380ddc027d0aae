// The rules of the calculus, and the helpers that they share. docs/calculus.md derives them.
#pragma once

#include <functional>

#include "oracle/steps.hpp"

namespace numoracle::oracle::rules {

// movement.cpp
extern const Rule input, constant, arange, view, broadcast, concat, gather, take;
// elementwise.cpp
extern const Rule add, subtract, negate, abs, minimum, maximum, floor;
extern const Rule less, less_equal, equal, logical_not, where;
// products.cpp
extern const Rule product, reciprocal, power;
// functions.cpp
const Rule& function(ir::Function name);
// casts.cpp
extern const Rule narrow, flush, to_tf32, cast, allow, approximate, shared, stored;
// sums.cpp
extern const Rule sum, cumsum, variance;
// ranking.cpp
extern const Rule row_maximum, cummax, top_k;
// softmax.cpp
extern const Rule softmax, logsumexp;
// matmul.cpp
extern const Rule matmul;

// The greatest `lo` and the greatest `hi`. There must be no NaN.
Interval greatest(const Value& row);

// The first element of a row that is uncertified, or else NaN, or else zero.
Interval missing_interval(const Value& row);

Array converted(const Array& values, Conversion conversion);

// The values that `conversion` takes to each of these stored ones.
Value preimages(const Array& stored_values, Conversion conversion);

// Elementwise rules compute as if all were finite, and then mend the few elements where it was not.
using ElementRule = std::function<Interval(std::size_t element)>;

// An uncertified operand passes on its loss, other non-finite operands go to `non_finite`, and a
// result beyond the working format's range loses its certificate, by `beyond` if that is given.
Value mended(const Call& call, Value result, const ElementRule& non_finite,
             const ElementRule& beyond = nullptr);

// One rounding of `exact` at the end of the range, where Arithmetic::rounded is too coarse to tell
// that the lowest number plus a small one stays finite.
Interval rounded_at_edge(const Call& call, Interval exact);

// The result of an operation on an infinity or a NaN, if it is the same all over both operands.
Interval at_extremes(const Call& call, Interval a, Interval b,
                     const std::function<double(double, double)>& operation);

// What IEEE 754 makes of a sum with these terms. Zero if they are all finite.
Interval non_finite_sum(const Call& call, Interval a, Interval b);

}  // namespace numoracle::oracle::rules
