#include "score/gates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "score/score_json.hpp"
#include "score/warnings.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::score {
namespace {

std::optional<double> read_rate(const json::Value& gates, const char* key) {
  const json::Value* rate = gates.find(key);
  if (rate == nullptr) {
    return std::nullopt;
  }
  if (rate->number() < 0 || rate->number() > 1) {
    rate->fail(fmt::format("{} is a fraction from 0 to 1, such as 0.95", key));
  }
  return rate->number();
}

std::string read_report_path(const json::Value& value) {
  std::string path = value.string();
  if (path.empty() || path.find('\0') != std::string::npos) {
    value.fail("compare_with is the path of an earlier report.json, or of its folder");
  }
  // A config that was written on Windows has backslashes.
  if (!file_exists(path_beside(value.file(), path))) {
    std::ranges::replace(path, '\\', '/');
  }
  return absolute_path(std::filesystem::path(value.file()).parent_path() / path);
}

GateResult rate_gate(double minimum, std::int64_t killed, std::int64_t mutants, const Gates& gates,
                     const char* kind) {
  if (mutants == 0) {
    return {.passed = gates.may_be_empty,
            .message = fmt::format("there are no {} mutants to take a rate of", kind)};
  }
  const double rate = static_cast<double>(killed) / static_cast<double>(mutants);
  return {.passed = rate >= minimum,
          .message = fmt::format("{} kills {} of {} {} mutants ({:.2f}%); the minimum is {:g}%",
                                 gates.oracle, with_commas(killed), with_commas(mutants), kind,
                                 100 * rate, 100 * minimum)};
}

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

struct ComparisonGates {
  GateResult survivors;
  GateResult false_alarms;
};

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

// Returns nothing unless some change has an expected result.
std::optional<GateResult> change_gate(const Score& score) {
  GateResult result;
  std::size_t expectations = 0;
  for (const ScoredChange& change : score.changes) {
    expectations += change.expected ? 1 : 0;
    if (change.expected && change.result != change.expected) {
      result.offenders.push_back(change.subject);
    }
  }
  result.passed = result.offenders.empty();
  result.message = fmt::format("{} of {} changes have the result that the campaign expects",
                               expectations - result.offenders.size(), expectations);
  return expectations > 0 ? std::optional(result) : std::nullopt;
}

}  // namespace

Gates read_gates(const json::Value& value) {
  value.allow_keys(
      {"oracle", "min_kill_rate", "min_subtle_kill_rate", "compare_with", "may_be_empty"});
  Gates gates{.min_kill_rate = read_rate(value, "min_kill_rate"),
              .min_subtle_kill_rate = read_rate(value, "min_subtle_kill_rate")};
  if (const json::Value* oracle = value.find("oracle")) {
    gates.oracle = oracle->string();
  }
  if (const json::Value* may_be_empty = value.find("may_be_empty")) {
    gates.may_be_empty = may_be_empty->boolean();
  }
  if (const json::Value* path = value.find("compare_with")) {
    gates.compare_with = read_report_path(*path);
  }
  return gates;
}

json::Value to_json(const Gates& gates) {
  json::Value value(json::Object{});
  value.set("oracle", gates.oracle);
  value.set("may_be_empty", gates.may_be_empty);
  if (gates.min_kill_rate) {
    value.set("min_kill_rate", *gates.min_kill_rate);
  }
  if (gates.min_subtle_kill_rate) {
    value.set("min_subtle_kill_rate", *gates.min_subtle_kill_rate);
  }
  if (gates.compare_with) {
    value.set("compare_with", *gates.compare_with);
  }
  return value;
}

std::vector<GateResult> check_gates(const Gates& gates, const Score& score) {
  std::vector<GateResult> results;
  const auto add = [&](const char* name, GateResult result) {
    result.name = name;
    if (const std::int64_t pending = score.pending(); pending > 0) {
      result.passed = false;
      result.message = fmt::format("undecided while {} builds are pending; so far, {}",
                                   with_commas(pending), result.message);
    }
    results.push_back(std::move(result));
  };
  const Tally& total = score.total;
  const OracleTally& tally = total.of(gates.oracle);
  if (gates.min_kill_rate) {
    add("min_kill_rate",
        rate_gate(*gates.min_kill_rate, tally.killed, total.effective_mutants, gates, "effective"));
  }
  if (gates.min_subtle_kill_rate) {
    add("min_subtle_kill_rate", rate_gate(*gates.min_subtle_kill_rate, tally.subtle_killed,
                                          total.subtle_mutants, gates, "subtle"));
  }
  if (gates.compare_with) {
    const ComparisonGates comparisons = comparison_gates(gates, score);
    add("no_new_survivor", comparisons.survivors);
    add("no_new_false_alarm", comparisons.false_alarms);
  }
  if (const std::optional<GateResult> changes = change_gate(score)) {
    add("expected_changes", *changes);
  }
  return results;
}

}  // namespace numoracle::score
