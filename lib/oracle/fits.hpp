// Looks for a nearby plan that admits a rejected output: is the kernel wrong, or the reference?
#pragma once

#include <optional>
#include <string>

#include "oracle/survey.hpp"

namespace numoracle::oracle {

struct Fit {
  std::string plan;  // Such as "the same plan with a truncating store at line 9".
  Power power;
};

// The most specific one. Plans whose regions are too wide to mean anything are passed over.
std::optional<Fit> find_fit(const Steps& steps, const Data& data, const Survey& rejection);

}  // namespace numoracle::oracle
