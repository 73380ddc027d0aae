// Results are what has been observed of one subject so far. The store, the cache and the shards
// each hold parts of this, and put them together with merge().
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "score/facts.hpp"

namespace numoracle::store {

struct BuildResult {
  std::string fingerprint;  // Empty if the build did not compile.
  std::string log;
  std::optional<bool> reached;
};

struct Results {
  // Whoever runs the original finds these three.
  std::vector<score::CaseFacts> cases;
  std::vector<std::string> warnings;
  score::Compilation compilation;

  std::map<std::string, BuildResult> builds;           // By id.
  std::map<std::string, score::Execution> executions;  // By fingerprint.

  // Where both know something, what is here already stays.
  void merge(Results other);
};

// The kernel before a change has this as its id and as its fingerprint.
inline constexpr const char* before_id = "before";

}  // namespace numoracle::store
