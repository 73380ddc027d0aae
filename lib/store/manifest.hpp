// What a run set out to do: all that its facts hold before anything has run.
#pragma once

#include <string>
#include <vector>

#include "score/facts.hpp"
#include "score/gates.hpp"
#include "store/results.hpp"

namespace numoracle::store {

struct Shard {
  int index = 0;
  int count = 1;
};

struct Manifest {
  score::Facts facts;  // Every build is pending or suppressed.
  // For each subject, a digest of all that its results depend on.
  std::vector<std::string> keys;
  score::Gates gates;
  Shard shard;
  json::Value profile;  // Null for the default.
};

json::Value to_json(const Manifest& manifest);
Manifest manifest_from_json(const json::Value& value);

// Fills in what `results` knows of the subject.
void add_results(score::SubjectFacts& subject, Results results);

}  // namespace numoracle::store
