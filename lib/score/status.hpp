// Settles the status of each build of a subject, and the result of its change. Part of score().
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "score/score.hpp"

namespace numoracle::score {

// It points into the facts.
struct SettledBuild {
  const BuildFacts* facts = nullptr;
  const Execution* execution = nullptr;  // Present if the build has runs, or a crash, of its own.
  Status status = Status::pending;
  std::optional<Effect> effect;
  std::optional<std::string> detail;
  std::optional<std::string> duplicate_of;
};

struct SettledSubject {
  std::vector<SettledBuild> correct;  // The original, then the variants by id.
  std::vector<SettledBuild> mutants;  // By place in the source.

  // Null unless the original ran on every input. Without it no mutant is effective.
  const Execution* original() const;
};

SettledSubject settle(const SubjectFacts& subject);

// For a subject with a change; absent while either side is pending.
std::optional<ChangeResult> result_of(const SubjectFacts& subject, const SettledSubject& settled);

}  // namespace numoracle::score
