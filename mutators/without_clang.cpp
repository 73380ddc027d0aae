// Takes the place of clang/ in a build that has no libclang headers.
#include "mutators/analyse.hpp"
#include "mutators/declarations.hpp"
#include "mutators/reading.hpp"
#include "support/error.hpp"

namespace numoracle::mutators {

const Libclang& libclang() {
  throw EnvironmentError(
      "this numoracle was built without libclang's headers, so it cannot read CUDA source; install "
      "libclang 19 or later (Debian: libclang-22-dev) and build it again, or run a bundle");
}

void read_kernels(const compile::AnalysisRequest& /*request*/, Reading& /*reading*/) {
  libclang();
}

Declarations list_declarations(const compile::AnalysisRequest& /*request*/) {
  libclang();
  return {};
}

std::optional<FunctionSignatures> read_signatures(const compile::AnalysisRequest& /*request*/) {
  libclang();
  return {};
}

}  // namespace numoracle::mutators
