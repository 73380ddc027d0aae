// The kinds of step. Each applies rules of lib/calculus to a tile; docs/calculus.md derives those.
#pragma once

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
extern const Rule one_of_two, relabel;
// bits.cpp
extern const Rule bits, nan_test;
// line_products.cpp
extern const Rule prod, cumprod;
// scatters.cpp
extern const Rule scatter, scatter_add;
// sums.cpp
extern const Rule sum, cumsum, variance;
// ranking.cpp
extern const Rule row_maximum, cummax, top_k, sorted;
// softmax.cpp
extern const Rule softmax, logsumexp;
// matmul.cpp
extern const Rule matmul;

// Bounds a value that is one of these two.
Interval one_of(Origin origin, Interval first, Interval second);

Doubles converted(const Doubles& values, const RoundingGrid& grid);

// Returns the values that `conversion` takes to each of these stored ones.
Bounds preimages(const Doubles& stored_values, Conversion conversion);

}  // namespace numoracle::oracle::rules
