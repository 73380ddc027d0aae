// Reading a Python implementation, which its own worker does.
#pragma once

#include "campaign/analysed.hpp"
#include "campaign/config/config.hpp"

namespace numoracle::campaign {

Analysed analyse_python(const Config& config, const SubjectConfig& subject,
                        const Implementation& implementation);

// The versions of what builds Python subjects on this machine.
std::string python_toolchain();

}  // namespace numoracle::campaign
