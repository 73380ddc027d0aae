// Reading a Python implementation, which its own worker does.
#pragma once

#include "config/config.hpp"
#include "worker/analysed.hpp"

namespace numoracle::frontends {

worker::Analysed analyse_python(const config::Config& config, const config::SubjectConfig& subject,
                                const config::Implementation& implementation);

// The versions of what builds Python subjects on this machine.
std::string python_toolchain();

}  // namespace numoracle::frontends
