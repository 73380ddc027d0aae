// Reading a CUDA implementation, through the mutators or from the cache.
#pragma once

#include <functional>

#include "campaign/analysed.hpp"
#include "campaign/config/config.hpp"
#include "campaign/cuda/invocation.hpp"
#include "campaign/store/cache.hpp"

namespace numoracle::campaign {

// The mutators, which this library does not link: running a bundle needs no libclang.
struct Mutators {
  std::function<compile::PlanFacts(const reference::Program&)> plan_facts;
  std::function<compile::Analysis(const compile::AnalysisRequest&)> analyse;
};

Analysed analyse_cuda(const Config& config, const SubjectConfig& subject,
                      const Implementation& implementation, const Mutators& mutators,
                      const Cache& cache);

// One for each shape. Throws InputError if the launches do not fit the kernels.
std::vector<Invocation> make_invocations(const SubjectConfig& subject,
                                         const Implementation& implementation,
                                         const Analysed& analysed, int multiprocessors);

}  // namespace numoracle::campaign
