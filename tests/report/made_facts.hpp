// Facts written by hand, a few letters to a build.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "score/score.hpp"

namespace numoracle::testing {

// One subject, "scale.bf16", with one input for each group and an original that all accept. The
// oracles are numoracle, numoracle-symmetric and torch.
class MadeFacts {
 public:
  explicit MadeFacts(const std::vector<std::string>& groups = {"normal", "large"});

  // `runs` has a word for each input, and a word has these letters, or is ".":
  //   d  the output differs from the original's     u  numoracle is inconclusive
  //   n  numoracle rejects    s  numoracle-symmetric rejects    t  torch rejects
  // The build's id is its fingerprint too.
  score::BuildFacts& mutant(const std::string& id, std::string_view runs);
  score::BuildFacts& variant(const std::string& id, std::string_view runs);
  void original(std::string_view runs);

  // Makes the subject a change pair. The letter a: numoracle rejects with every cast optional too.
  score::ChangeFacts& before(std::string_view runs);

  score::SubjectFacts& subject() { return facts.subjects.front(); }
  score::Execution& execution(const std::string& id) { return subject().executions.at(id); }

  // Makes a run need this atol of the sweep, whatever the rtol.
  void needs_atol(const std::string& id, std::size_t input, std::size_t step);

  score::Score score() const { return score::score(facts); }

  score::Facts facts;

 private:
  score::BuildFacts& add(const std::string& id, edit::Role role, std::string_view runs);
};

const score::ScoredMutant& mutant_of(const score::Score& score, std::string_view id);

}  // namespace numoracle::testing
