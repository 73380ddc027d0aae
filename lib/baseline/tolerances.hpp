// The fixed atol/rtol tables of well-known test suites.
#pragma once

#include <optional>
#include <string>

#include "baseline/baseline.hpp"

namespace numoracle::baseline {

// `output` is the format of the tensor compared, and `tested` that of the kernel as a whole: some
// suites choose by one and some by the other. Absent unless `name` is a table or the user's own.
std::optional<Tolerance> fixed_tolerance(const std::string& name, const Settings& settings,
                                         Format output, Format tested);

}  // namespace numoracle::baseline
