// Looks for a setting of a reference's own options under which a rejected output passes.
#pragma once

#include <optional>
#include <string>

#include "check/problem.hpp"

namespace numoracle::check {

// A switch is a scalar input that has a default and is a truth value, or an integer that is 0 or 1.
// This flips one or two of them, and gives text such as "rounded=False". Failing that, it names
// `accuracy` if the kernel is only more exact than the reference's casts.
std::optional<std::string> admitting_switches(const Problem& problem,
                                              const oracle::Explanation& rejection);

}  // namespace numoracle::check
