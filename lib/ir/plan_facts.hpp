// What a reference says of precision, which decides whether an edit is a variant or a mutant.
#pragma once

#include <vector>

#include "ir/program.hpp"

namespace numoracle::ir {

struct PlanFacts {
  Format widest_precision = Format::f32;
  bool fast_math = false;      // Every operation is under `math fast`.
  bool any_fast_math = false;  // Some operation is under `math fast`.
  bool quantizes = false;      // Something is cast to a format of 8 bits or fewer.
  bool product_chain = false;  // Some product has three factors or more.
  std::vector<Format> casts;   // The reference requires these casts, besides its stores.
  // There are sums, and the terms of each may be taken in any order that keeps its depth. That is
  // false of a written chain of additions, and of a product with `order=contiguous`.
  bool free_sums = false;
};

PlanFacts plan_facts(const Program& program);

}  // namespace numoracle::ir
