// What has been observed of one subject so far. The store, the cache and shards all hold parts of
// this, and put them together with merge().
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "score/facts.hpp"

namespace numoracle::store {

struct BuildResult {
  std::string fingerprint;  // Empty if it did not compile.
  std::string log;
  std::optional<bool> reached;
};

struct Results {
  std::vector<score::CaseFacts> cases;
  std::vector<std::string> warnings;
  std::map<std::string, BuildResult> builds;           // By id.
  std::map<std::string, score::Execution> executions;  // By fingerprint.

  void merge(Results other);
};

// The id, and the fingerprint, of the kernel before a change.
inline constexpr const char* before_id = "before";

std::string encode(const Results& results);

// Throws InputError, naming `source`, if the bytes are damaged.
Results decode_results(std::string_view bytes, std::string_view source);

}  // namespace numoracle::store
