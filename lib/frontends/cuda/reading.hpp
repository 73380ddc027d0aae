// Reads a CUDA source with libclang and checks it against nvcc, or recalls both from the cache.
#pragma once

#include "compile/analysis.hpp"
#include "frontends/cuda/settings.hpp"
#include "worker/front_end.hpp"

namespace numoracle::frontends {

worker::SourceFindings read_source(compile::AnalysisRequest request, const worker::AnalysisJob& job,
                                   const CudaSettings& settings);

// The same for the files as the settings' git revision has them. Nothing is cached.
worker::SourceFindings read_revision(compile::AnalysisRequest request,
                                     const worker::AnalysisJob& job, const CudaSettings& settings);

}  // namespace numoracle::frontends
