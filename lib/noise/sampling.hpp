// Chooses the parts of an output that are run at one time, so that time and memory stay in bounds.
#pragma once

#include <optional>
#include <vector>

#include "noise/ensemble.hpp"

namespace numoracle::noise {

// These are in the units of Footprint::cost.
struct Budget {
  double usual = 0;
  double for_a_few_rows = 0;  // A sample is cut to under eight rows only if they cost more.
  double most = 0;            // The test abstains if the least sample costs more.
};

// Takes at most so many elements from all over an array, and cuts its leading axes first.
Box spread_over(const Shape& shape, std::int64_t most);

// Takes the whole output, unless it has more than a few million elements.
Footprint largest_sample(const Ensemble& ensemble);

// Cuts a sample down to rows and columns from all over the output, with the first and the last.
std::optional<Footprint> within_budget(const Ensemble& ensemble, Footprint sample,
                                       const Budget& budget);

// Cuts the whole output into boxes of consecutive indices, each small enough for an exact run.
std::vector<Box> slabs_of(const Ensemble& ensemble);

}  // namespace numoracle::noise
