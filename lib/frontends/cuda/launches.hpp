// Works out the kernels that an implementation's "launch" instantiates, and how it runs on each
// shape.
#pragma once

#include "frontends/cuda/invocation.hpp"
#include "frontends/cuda/settings.hpp"

namespace numoracle::frontends {

// Gives the C++ names of the kernels that any shape launches, each once.
std::vector<std::string> launched_kernels(const config::SubjectConfig& subject,
                                          const CudaSettings& settings);

// Gives one for each shape. `code` is what the analysis found. Throws InputError if the launches do
// not fit the kernels.
std::vector<Invocation> make_invocations(const config::SubjectConfig& subject,
                                         const CudaSettings& settings, const json::Value& code,
                                         int multiprocessors);

}  // namespace numoracle::frontends
