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
// sums.cpp
extern const Rule sum, cumsum, variance;
// ranking.cpp
extern const Rule row_maximum, cummax, top_k;
// softmax.cpp
extern const Rule softmax, logsumexp;
// matmul.cpp
extern const Rule matmul;

Doubles converted(const Doubles& values, const RoundingGrid& grid);

// Returns the values that `conversion` takes to each of these stored ones.
Bounds preimages(const Doubles& stored_values, Conversion conversion);

}  // namespace numoracle::oracle::rules
