#include "score/comparison.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "score/names.hpp"
#include "score/score_json.hpp"
#include "support/error.hpp"

namespace numoracle::score {
namespace {

// Maps every mutant that compiles to a surviving program to the id under which that is counted.
// An edit elsewhere can change which of several duplicates has the lowest id.
std::map<std::string, std::string> survivors_of(const Score& score, const std::string& oracle) {
  std::map<std::string, std::string> survivors;
  for (const ScoredMutant& mutant : score.mutants) {
    if (mutant.survives(oracle)) {
      survivors[mutant.id] = mutant.id;
    }
  }
  for (const ScoredMutant& mutant : score.mutants) {
    if (mutant.duplicate_of && survivors.contains(*mutant.duplicate_of)) {
      survivors[mutant.id] = *mutant.duplicate_of;
    }
  }
  return survivors;
}

GateResult survivor_gate(const Score& score, const Score& earlier, const std::string& oracle) {
  const auto before = survivors_of(earlier, oracle);
  std::set<std::string> known;
  for (const auto& [id, counted_as] : survivors_of(score, oracle)) {
    if (before.contains(id)) {
      known.insert(counted_as);
    }
  }
  GateResult result;
  for (const ScoredMutant& mutant : score.mutants) {
    if (mutant.survives(oracle) && !known.contains(mutant.id)) {
      result.offenders.push_back(mutant.id);
    }
  }
  result.passed = result.offenders.empty();
  result.message =
      fmt::format("{} of the {} mutants that survive {} did not in the earlier report",
                  result.offenders.size(), result.offenders.size() + known.size(), oracle);
  return result;
}

// A mutant that is gone cannot survive, so losing mutants would otherwise meet the gate. Editing a
// kernel changes their number, and so does leaving a kernel out, so those two only get a warning.
void hold_to_earlier_mutants(const Score& score, const Score& earlier, GateResult& gate) {
  std::vector<std::string> emptied;
  std::vector<std::string> reduced;
  std::vector<std::string> absent;
  for (const SubjectScore& before : earlier.subjects) {
    const auto now = std::ranges::find(score.subjects, before.name, &SubjectScore::name);
    if (now == score.subjects.end()) {
      absent.push_back(before.name);
    } else if (now->effective_mutants == 0 && before.effective_mutants > 0) {
      emptied.push_back(before.name);
    } else if (now->effective_mutants < before.effective_mutants) {
      reduced.push_back(fmt::format("{} ({} of {})", before.name, now->effective_mutants,
                                    before.effective_mutants));
    }
  }
  if (!reduced.empty()) {
    gate.warnings.push_back(fmt::format(
        "Fewer mutants are effective than in the earlier report: {}.", some_of(reduced)));
  }
  if (!absent.empty()) {
    gate.warnings.push_back(
        fmt::format("The earlier report has subjects that this one lacks: {}.", some_of(absent)));
  }
  const bool had_mutants = !score.mutants.empty() || earlier.total.effective_mutants > 0;
  if (!emptied.empty()) {
    gate.passed = false;
    gate.message += fmt::format("; no effective mutant is left in {}", some_of(emptied));
    gate.offenders.insert(gate.offenders.end(), emptied.begin(), emptied.end());
  } else if (had_mutants && score.total.effective_mutants == 0) {
    gate.passed = false;
    gate.message = "there are no effective mutants to compare";
  }
}

// A build that crashes has no runs, and so no false alarms, but it is no better for that.
GateResult false_alarm_gate(const Score& score, const Score& earlier, const std::string& oracle) {
  std::map<std::string, std::int64_t> alarms_before;
  std::set<std::string> crashed_before;
  for (const CorrectBuild& build : earlier.correct_builds) {
    alarms_before[build.id] = build.false_alarms_of(oracle);
    if (build.status == Status::crashed) {
      crashed_before.insert(build.id);
    }
  }
  GateResult result;
  for (const CorrectBuild& build : score.correct_builds) {
    if (build.false_alarms_of(oracle) > alarms_before[build.id] ||
        (build.status == Status::crashed && !crashed_before.contains(build.id))) {
      result.offenders.push_back(build.id);
    }
  }
  result.passed = result.offenders.empty();
  result.message = fmt::format(
      "{} of {} correct builds crash, or are rejected by {}, more than in the earlier report",
      result.offenders.size(), score.correct_builds.size(), oracle);
  return result;
}

}  // namespace

ComparisonGates comparison_gates(const Gates& gates, const Score& score) {
  try {
    const Score earlier = read_report(*gates.compare_with);
    earlier.total.of(gates.oracle);
    GateResult survivors = survivor_gate(score, earlier, gates.oracle);
    if (!gates.may_be_empty && !score.may_be_empty && score.pending() == 0) {
      hold_to_earlier_mutants(score, earlier, survivors);
    }
    return {survivors, false_alarm_gate(score, earlier, gates.oracle)};
  } catch (const InputError& error) {
    const GateResult failure{.message = fmt::format("nothing to compare with: {}", error.what())};
    return {failure, failure};
  }
}

}  // namespace numoracle::score
