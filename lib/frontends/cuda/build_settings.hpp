// How an implementation's source is compiled, from its config and any compile_commands.json.
#pragma once

#include "compile/analysis.hpp"
#include "frontends/cuda/settings.hpp"

namespace numoracle::frontends {

// Fills in the source, the kernels and all that the compiler needs. Paths are absolute.
compile::AnalysisRequest read_build_settings(const config::SubjectConfig& subject,
                                             const config::Implementation& implementation,
                                             const CudaSettings& launch);

// A command line as a POSIX shell would split it, with no expansion.
std::vector<std::string> split_command(std::string_view command);

}  // namespace numoracle::frontends
