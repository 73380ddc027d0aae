// Reads a CUDA source with libclang and checks it against nvcc, or recalls both from the cache.
#pragma once

#include "compile/analysis.hpp"
#include "worker/front_end.hpp"

namespace numoracle::frontends {

worker::SourceFindings read_source(const compile::AnalysisRequest& request,
                                   const worker::AnalysisJob& job);

// The same for the files as a git revision has them. Nothing is cached.
worker::SourceFindings read_revision(compile::AnalysisRequest request,
                                     const worker::AnalysisJob& job,
                                     const config::Placed<std::string>& revision);

}  // namespace numoracle::frontends
