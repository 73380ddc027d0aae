#include "store/results.hpp"

namespace numoracle::store {

void Results::merge(Results other) {
  if (cases.empty()) {
    cases = std::move(other.cases);
    warnings = std::move(other.warnings);
    compilation = std::move(other.compilation);
  }
  builds.merge(other.builds);
  executions.merge(other.executions);
}

}  // namespace numoracle::store
