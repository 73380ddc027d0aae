// Scores a user's own test suite, which takes the place of the oracles.
#pragma once

#include <optional>
#include <string>

#include "score/score.hpp"

namespace numoracle::score {

// This is what the tests that reach a build made of it.
struct SuiteRuns {
  bool differs = false;                // Some launch left other outputs than the original's.
  std::optional<std::string> failure;  // It names the first test that failed, and says why.
};

// The suite as a whole is the only case of each subject, so a build has one run.
CaseFacts suite_case();
Execution execution_of(const SuiteRuns& runs);

// `facts` are made of the two above. A suite has no reference, so its score has no effects, input
// groups, correct runs or tolerances.
Score score_suite(Facts facts);

}  // namespace numoracle::score
