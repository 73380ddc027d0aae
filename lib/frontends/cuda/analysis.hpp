// Reading a CUDA implementation, through the mutators or from the cache.
#pragma once

#include <functional>

#include "config/config.hpp"
#include "frontends/cuda/invocation.hpp"
#include "store/cache.hpp"
#include "worker/analysed.hpp"

namespace numoracle::frontends {

// The mutators, which this library does not link: running a bundle needs no libclang.
struct Mutators {
  std::function<compile::Analysis(const compile::AnalysisRequest&)> analyse;
};

worker::Analysed analyse_cuda(const config::Config& config, const config::SubjectConfig& subject,
                              const config::Implementation& implementation,
                              const Mutators& mutators, const store::Cache& cache);

// One for each shape. Throws InputError if the launches do not fit the kernels.
std::vector<Invocation> make_invocations(const config::SubjectConfig& subject,
                                         const config::Implementation& implementation,
                                         const worker::Analysed& analysed, int multiprocessors);

}  // namespace numoracle::frontends
