// Reads a CUDA implementation, through the mutators or from the cache.
#pragma once

#include "worker/front_end.hpp"

namespace numoracle::frontends {

worker::SourceFindings analyse_cuda(const worker::AnalysisJob& job);

}  // namespace numoracle::frontends
