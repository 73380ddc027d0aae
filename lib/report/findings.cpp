#include "report/findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "report/layout.hpp"
#include "score/names.hpp"
#include "support/text.hpp"

namespace numoracle::report {
namespace {

using score::CorrectBuild;
using score::Score;
using score::ScoredMutant;
using score::some_of;
using score::Status;
using score::SubjectScore;
using score::Tally;

std::string build_name(const CorrectBuild& build) {
  return build.original ? "the original" : "variant " + build.id;
}

std::string fault_text(const CorrectBuild& build) {
  std::string text = build.subject + ", " + build_name(build);
  if (!build.original && !build.description.empty()) {
    text += " (" + build.description + ")";
  }
  if (build.status == Status::crashed) {
    text = wrapped(text + ", crashed:") + indented(build.detail.value_or(""), 2);
  } else {
    text = wrapped(fmt::format("{}: rejected in {} of {}, on {}", text, build.false_alarms_of(),
                               counted(build.runs, "run"), join(build.exposed_by, ", ")));
    text += build.rejection ? indented(explanation(build.rejection), 2) : "";
  }
  return build.diff.empty() ? text : text + indented(place(build) + "\n" + build.diff, 2);
}

// Where numoracle rejects the original on every input, every mutant survives for that one reason.
std::vector<std::string> subjects_always_rejected(const Score& score) {
  std::vector<std::string> subjects;
  for (const CorrectBuild& build : score.correct_builds) {
    if (build.original && build.runs > 0 && build.false_alarms_of() == build.runs) {
      subjects.push_back(build.subject);
    }
  }
  return subjects;
}

std::vector<std::string> unreached_places(const Score& score) {
  std::vector<std::string> places;
  std::set<std::string> seen;
  for (const ScoredMutant& mutant : score.mutants) {
    const bool unreached = mutant.status == Status::no_effect && !mutant.reached.value_or(true);
    if (unreached && seen.insert(place(mutant)).second) {
      places.push_back(place(mutant));
    }
  }
  return places;
}

}  // namespace

std::vector<std::string> warnings(const Score& score) {
  std::vector<std::string> warnings;
  if (score.pending() > 0) {
    const std::int64_t builds =
        std::ssize(score.mutants) + std::ssize(score.correct_builds) + std::ssize(score.changes);
    warnings.push_back(fmt::format("{} of {} builds are pending, so every figure is partial.",
                                   with_commas(score.pending()), with_commas(builds)));
  }
  if (const auto subjects = score.uncertified_subjects(); !subjects.empty()) {
    warnings.push_back(fmt::format("No run of {} is certified.", some_of(subjects)));
  }
  if (const auto subjects = subjects_always_rejected(score);
      !subjects.empty() && !score.mutants.empty()) {
    warnings.push_back(
        fmt::format("numoracle rejects the original of {} on every input, so it kills no mutant "
                    "there. Those count as survivors, but are not listed.",
                    some_of(subjects)));
  }
  std::vector<std::string> groups;
  for (const Tally& group : score.groups) {
    if (group.uncertified_runs > 0) {
      groups.push_back(fmt::format("{} {}/{}", group.name, with_commas(group.uncertified_runs),
                                   with_commas(group.correct_runs)));
    }
  }
  if (!groups.empty()) {
    warnings.push_back(
        fmt::format("Correct runs with an element that is not certified: {}.", join(groups, ", ")));
  }
  if (const auto failed = score.correct_builds_with(Status::not_compiled); !failed.empty()) {
    warnings.push_back(fmt::format("{} of {} correct builds did not compile. The first is {}: {}",
                                   failed.size(), score.correct_builds.size(), failed[0]->id,
                                   failed[0]->detail.value_or("")));
  }
  // A few edits never compile. When most do not, the cause is elsewhere.
  if (const std::int64_t failed = score.count(Status::not_compiled);
      2 * failed > std::ssize(score.mutants)) {
    const auto first =
        std::ranges::find(score.mutants, Status::not_compiled, &ScoredMutant::status);
    warnings.push_back(fmt::format("{} mutants did not compile. The first is {}: {}",
                                   ratio(failed, std::ssize(score.mutants)), first->id,
                                   first->detail.value_or("")));
  }
  if (const auto places = unreached_places(score); !places.empty()) {
    warnings.push_back(fmt::format("No input reaches {} with mutants: {}.",
                                   counted(std::ssize(places), "line"), some_of(places)));
  }
  for (const score::GateResult& gate : score.gates) {
    warnings.insert(warnings.end(), gate.warnings.begin(), gate.warnings.end());
  }
  warnings.insert(warnings.end(), score.warnings.begin(), score.warnings.end());
  return warnings;
}

std::vector<std::string> faults(const Score& score) {
  std::vector<std::string> texts;
  for (const SubjectScore& subject : score.subjects) {
    std::string text;
    std::vector<std::string> others;
    for (const CorrectBuild& build : score.correct_builds) {
      const bool faulty = build.false_alarms_of() > 0 || build.status == Status::crashed;
      if (!faulty || build.subject != subject.name) {
        continue;
      }
      if (text.empty()) {
        text = fault_text(build);
      } else {
        others.push_back(build.id + (build.status == Status::crashed ? " (crashed)" : ""));
      }
    }
    if (!text.empty()) {
      texts.push_back(others.empty() ? text : text + wrapped("Also: " + some_of(others), 2));
    }
  }
  return texts;
}

std::string place(const score::ScoredBuild& build) {
  return build.file.empty() ? build.subject : fmt::format("{}:{}", build.file, build.begin.line);
}

std::string explanation(const std::optional<score::Evidence>& rejection) {
  if (!rejection) {
    return "";
  }
  return fmt::format("On {}, {}:\n{}", rejection->group, rejection->shape, rejection->text);
}

std::vector<Survivor> survivors(const Score& score) {
  std::set<std::string> offenders;
  for (const score::GateResult& gate : score.gates) {
    offenders.insert(gate.offenders.begin(), gate.offenders.end());
  }
  const std::vector<std::string> unlisted = subjects_always_rejected(score);
  std::vector<Survivor> found;
  std::map<std::string, std::size_t> index_of;
  for (const bool offending : {true, false}) {
    for (const ScoredMutant& mutant : score.mutants) {
      const bool listed = mutant.survives(score.judge()) &&
                          std::ranges::count(unlisted, mutant.subject) == 0 &&
                          (offending || !mutant.hidden_by_width);
      if (listed && offenders.contains(mutant.id) == offending) {
        const std::string key = place(mutant) + mutant.description + mutant.diff;
        const std::size_t index = index_of.try_emplace(key, found.size()).first->second;
        found.resize(index_of.size());
        found[index].push_back(&mutant);
      }
    }
  }
  return found;
}

std::string survivor_text(const Survivor& survivor, std::size_t diff_lines) {
  const ScoredMutant& first = *survivor.front();
  std::string text = wrapped(excerpt(place(first) + ": " + first.description, 1));
  for (const ScoredMutant* mutant : survivor) {
    std::string line = mutant->id + (mutant->effect ? ": " + name_of(*mutant->effect) : "");
    line += mutant->killed_by.empty() ? "" : "; killed by " + join(mutant->killed_by, ", ");
    line += mutant->detail ? "; " + *mutant->detail : "";
    text += wrapped(line, 2);
  }
  return text + indented(excerpt(first.diff, diff_lines), 0);
}

}  // namespace numoracle::report
