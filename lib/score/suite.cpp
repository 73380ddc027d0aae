#include "score/suite.hpp"

namespace numoracle::score {
namespace {

void keep_only_kills(Tally& tally) {
  const OracleTally suite{.name = suite_oracle, .killed = tally.of(suite_oracle).killed};
  tally = {.name = tally.name, .effective_mutants = tally.effective_mutants, .oracles = {suite}};
}

}  // namespace

CaseFacts suite_case() {
  CaseFacts whole{.group = normal_group};
  whole.power.elements = 1;
  return whole;
}

Execution execution_of(const SuiteRuns& runs) {
  RunFacts run{.differs = runs.differs || runs.failure};
  run.verdicts.set(suite_oracle, runs.failure ? Verdict::rejected : Verdict::accepted);
  Execution execution{.runs = {run}};
  if (runs.failure) {
    execution.rejection = Rejection{.text = *runs.failure};
  }
  return execution;
}

Score score_suite(Facts facts) {
  facts.oracles = {suite_oracle};
  Score result = score(facts);
  keep_only_kills(result.total);
  for (std::vector<Tally>* tallies : {&result.families, &result.kernels}) {
    for (Tally& tally : *tallies) {
      keep_only_kills(tally);
    }
  }
  for (SubjectScore& subject : result.subjects) {
    keep_only_kills(subject);
    subject.tuned.reset();
    subject.best_pair.reset();
    subject.resolution.reset();
  }
  for (ScoredMutant& mutant : result.mutants) {
    if (mutant.rejection) {
      mutant.detail = mutant.rejection->text;
    }
    mutant.rejection.reset();
    mutant.effect.reset();
  }
  result.own_tolerances.clear();
  result.groups.clear();
  result.correct_builds.clear();
  result.contributions.clear();
  result.sweep = {};
  return result;
}

}  // namespace numoracle::score
