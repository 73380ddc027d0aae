// Looks for a nearby reference that admits a rejected output. That helps to tell whether the kernel
// is wrong or the reference is.
#pragma once

#include <optional>
#include <string>

#include "oracle/survey.hpp"

namespace numoracle::oracle {

struct Fit {
  std::string plan;  // An example is "the same plan with a truncating store at line 9".
  Power power;
};

// Returns the most specific fit. A reference whose regions are too wide to mean anything is passed
// over, unless it has a narrow accumulator and the misses are small.
std::optional<Fit> find_fit(const Steps& steps, const Data& data, const Survey& rejection);

}  // namespace numoracle::oracle
