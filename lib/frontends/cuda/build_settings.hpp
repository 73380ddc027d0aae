// Reads how an implementation's source is compiled, from its config and any compile_commands.json.
#pragma once

#include "compile/analysis.hpp"
#include "frontends/cuda/settings.hpp"
#include "worker/front_end.hpp"

namespace numoracle::frontends {

// Fills in the source, the kernels or the call, and all that the compiler needs. Paths are
// absolute.
compile::AnalysisRequest read_build_settings(const worker::AnalysisJob& job,
                                             const CudaSettings& launch,
                                             std::vector<std::string>& warnings);

}  // namespace numoracle::frontends
