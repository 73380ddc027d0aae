// A manifest says what a run set out to do. It has all that its facts hold before anything has run.
#pragma once

#include <string>
#include <vector>

#include "score/facts.hpp"
#include "score/gates.hpp"
#include "store/results.hpp"

namespace numoracle::store {

// A shard is one of the parts into which a campaign is split, to run on several machines.
struct Shard {
  int index = 0;
  int count = 1;
};

struct Manifest {
  score::Facts facts;  // Every build is pending or suppressed.
  // Each subject has a key, which is a digest of all that its results depend on.
  std::vector<std::string> keys;
  score::Gates gates;
  Shard shard;
  json::Value profile;  // It is null for the default profile.
};

json::Value to_json(const Manifest& manifest);
Manifest manifest_from_json(const json::Value& value);

// Fills in what `results` knows of the subject.
void add_results(score::SubjectFacts& subject, Results results);

}  // namespace numoracle::store
