#include "score/gates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "score/comparison.hpp"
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

GateResult resolution_gate(double maximum, const Score& score) {
  GateResult result;
  for (const SubjectScore& subject : score.subjects) {
    if (!subject.resolution || *subject.resolution > maximum) {
      result.offenders.push_back(subject.name);
    }
  }
  result.passed = result.offenders.empty();
  result.message =
      fmt::format("numoracle would reject an error of scale of {:g} in {} of {} subjects", maximum,
                  score.subjects.size() - result.offenders.size(), score.subjects.size());
  return result;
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
  value.allow_keys({"oracle", "min_kill_rate", "min_subtle_kill_rate", "max_resolution",
                    "compare_with", "may_be_empty"});
  Gates gates{.min_kill_rate = read_rate(value, "min_kill_rate"),
              .min_subtle_kill_rate = read_rate(value, "min_subtle_kill_rate"),
              .max_resolution = read_rate(value, "max_resolution")};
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
  if (gates.max_resolution) {
    value.set("max_resolution", *gates.max_resolution);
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
  if (gates.max_resolution) {
    add("max_resolution", resolution_gate(*gates.max_resolution, score));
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
