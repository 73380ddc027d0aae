#include "score/score.hpp"

#include <algorithm>

#include "score/subject.hpp"
#include "score/warnings.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "support/version.hpp"

namespace numoracle::score {
namespace {

Sweep sweep_of(const SweepCounts& counts, const std::vector<SubjectScore>& subjects) {
  Sweep sweep{.pairs = counts.pairs(), .best = counts.best()};
  for (const SubjectScore& subject : subjects) {
    const SweepPair pair = subject.best_pair.value_or(SweepPair{});
    sweep.per_subject.killed += pair.killed;
    sweep.per_subject.subtle_killed += pair.subtle_killed;
    sweep.per_subject.false_alarms += pair.false_alarms;
  }
  return sweep;
}

std::vector<Contribution> contributions_of(const Score& score) {
  std::vector<Contribution> contributions;
  const auto add = [&](const char* name, const OracleTally* without) {
    if (without != nullptr) {
      contributions.push_back({name, without->killed, without->subtle_killed});
    }
  };
  add("noise test", score.total.find(regions_oracle));
  for (const Ablation& ablation : ablations()) {
    add(ablation.part, score.total.find(ablation.oracle));
  }
  for (const Tally& group : score.groups) {
    if (group.name == normal_group) {
      add("input shift", group.find(main_oracle));
    }
  }
  return contributions;
}

}  // namespace

const std::vector<std::string>& status_names() {
  static const std::vector<std::string> names = {"effective",  "no_effect", "crashed",
                                                 "equivalent", "duplicate", "not_compiled",
                                                 "suppressed", "pending",   "ran"};
  return names;
}

const std::vector<std::string>& effect_names() {
  static const std::vector<std::string> names = {"latent", "subtle", "gross"};
  return names;
}

const std::string& name_of(Status status) {
  return status_names().at(static_cast<std::size_t>(status));
}

const std::string& name_of(Effect effect) {
  return effect_names().at(static_cast<std::size_t>(effect));
}

const std::string& name_of(ChangeResult result) {
  return change_result_names.at(static_cast<std::size_t>(result));
}

bool ScoredMutant::is_killed_by(std::string_view oracle) const {
  return std::ranges::count(killed_by, oracle) > 0;
}

bool ScoredMutant::survives(std::string_view oracle) const {
  return status == Status::effective && !is_killed_by(oracle);
}

std::int64_t CorrectBuild::false_alarms_of(const std::string& oracle) const {
  const auto found = false_alarms.find(oracle);
  return found == false_alarms.end() ? 0 : found->second;
}

const OracleTally* Tally::find(std::string_view oracle) const {
  for (const OracleTally& tally : oracles) {
    if (tally.name == oracle) {
      return &tally;
    }
  }
  return nullptr;
}

const OracleTally& Tally::of(std::string_view oracle) const {
  if (const OracleTally* tally = find(oracle)) {
    return *tally;
  }
  std::vector<std::string> names;
  names.reserve(oracles.size());
  for (const OracleTally& tally : oracles) {
    names.push_back(tally.name);
  }
  throw InputError("the report has no oracle '{}'{}", oracle, suggestion(oracle, names));
}

std::int64_t Score::count(Status status) const {
  return std::count_if(mutants.begin(), mutants.end(),
                       [&](const ScoredMutant& mutant) { return mutant.status == status; });
}

std::int64_t Score::pending() const {
  return count(Status::pending) + std::ssize(correct_builds_with(Status::pending)) +
         std::count_if(changes.begin(), changes.end(),
                       [](const auto& change) { return !change.result; });
}

std::int64_t Score::false_alarms() const {
  return total.of(judge()).false_alarms;
}

bool Score::gates_pass() const {
  return std::all_of(gates.begin(), gates.end(), [](const auto& gate) { return gate.passed; });
}

std::vector<const CorrectBuild*> Score::correct_builds_with(Status status) const {
  std::vector<const CorrectBuild*> builds;
  for (const CorrectBuild& build : correct_builds) {
    if (build.status == status) {
      builds.push_back(&build);
    }
  }
  return builds;
}

std::vector<std::string> Score::uncertified_subjects() const {
  std::vector<std::string> names;
  for (const SubjectScore& subject : subjects) {
    if (subject.correct_runs > 0 && subject.uncertified_runs == subject.correct_runs) {
      names.push_back(subject.name);
    }
  }
  return names;
}

Score score(const Facts& facts) {
  Score result{.version = std::string(version()),
               .campaign = facts.campaign,
               .backend = facts.backend,
               .device = facts.device,
               .compiler = facts.compiler,
               .seed = facts.seed};
  const std::vector<std::string> builtin = baseline::builtin_names();
  for (const std::string& oracle : facts.oracles) {
    result.total.oracles.push_back({.name = oracle});
    if (!is_numoracle(oracle) && std::ranges::count(builtin, oracle) == 0) {
      result.own_tolerances.push_back(oracle);
    }
  }
  result.total.oracles.push_back({.name = tuned_oracle});

  SweepCounts sweep;
  for (const SubjectFacts& subject : facts.subjects) {
    add_subject(subject, result, sweep);
  }
  std::sort(result.families.begin(), result.families.end(),
            [](const Tally& left, const Tally& right) { return left.name < right.name; });
  result.sweep = sweep_of(sweep, result.subjects);
  result.contributions = contributions_of(result);
  add_warnings(facts, result);
  return result;
}

}  // namespace numoracle::score
