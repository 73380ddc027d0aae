#include "score/subject.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "score/status.hpp"
#include "support/text.hpp"

namespace numoracle::score {
namespace {

// For each oracle of a tally, whether it rejects a run or kills a mutant.
using Votes = std::vector<char>;

void add_votes(Votes& votes, const Votes& more) {
  std::transform(votes.begin(), votes.end(), more.begin(), votes.begin(), std::bit_or<>());
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) {
    names.push_back(name);
  }
}

// A tally of nothing, for the same oracles as `model`.
Tally empty_tally(const std::string& name, const Tally& model) {
  Tally tally{.name = name};
  for (const OracleTally& oracle : model.oracles) {
    tally.oracles.push_back({.name = oracle.name});
  }
  return tally;
}

// The tally of that name, added if it is new. The reference lasts until the next call.
Tally& tally_named(std::vector<Tally>& tallies, const std::string& name, const Tally& model) {
  for (Tally& tally : tallies) {
    if (tally.name == name) {
      return tally;
    }
  }
  return tallies.emplace_back(empty_tally(name, model));
}

void count_run(Tally& tally, bool certified, const Votes& rejections) {
  ++tally.correct_runs;
  tally.uncertified_runs += certified ? 0 : 1;
  for (std::size_t oracle = 0; oracle < rejections.size(); ++oracle) {
    tally.oracles[oracle].false_alarms += rejections[oracle];
  }
}

void count_mutant(Tally& tally, Effect effect, const Votes& kills) {
  const int subtle = effect == Effect::subtle ? 1 : 0;
  const int latent = effect == Effect::latent ? 1 : 0;
  ++tally.effective_mutants;
  tally.subtle_mutants += subtle;
  tally.latent_mutants += latent;
  for (std::size_t oracle = 0; oracle < kills.size(); ++oracle) {
    tally.oracles[oracle].killed += kills[oracle];
    tally.oracles[oracle].subtle_killed += kills[oracle] * subtle;
    tally.oracles[oracle].latent_killed += kills[oracle] * latent;
  }
}

Evidence evidence_of(const Rejection& rejection, const SubjectFacts& subject) {
  const CaseFacts& input = subject.cases.at(rejection.case_index);
  Evidence evidence{.group = input.group, .shape = input.shape, .text = rejection.text};
  for (const oracle::Sample& sample : rejection.samples) {
    std::vector<std::string> index;
    for (const auto coordinate : sample.index) {
      index.push_back(std::to_string(coordinate));
    }
    const std::string name = fmt::format("{}[{}]", sample.output, join(index, ", "));
    evidence.elements.push_back({name, sample.value, sample.low, sample.high});
  }
  return evidence;
}

std::size_t offset_of(const std::string& source, edit::Position position) {
  std::size_t start = 0;
  for (int line = 1; line < position.line && start < source.size(); ++line) {
    start = std::min(source.find('\n', start), source.size() - 1) + 1;
  }
  return std::min(source.size(),
                  start + static_cast<std::size_t>(std::max(position.column - 1, 0)));
}

// What the edit's range holds afterwards; absent if the edit also changes something outside it.
std::optional<std::string> replacement_of(const edit::Edit& edit, const edit::Sources& sources) {
  const auto source = sources.find(edit.file);
  if (source == sources.end() || edit.replacements.empty()) {
    return std::nullopt;
  }
  std::multimap<std::pair<std::size_t, std::size_t>, edit::Replacement> parts;
  for (const edit::Replacement& part : edit.replacements) {
    parts.emplace(std::pair(part.begin, part.end), part);
  }
  std::size_t done = offset_of(source->second, edit.begin);
  const std::size_t end = offset_of(source->second, edit.end);
  std::string text;
  for (const auto& [range, part] : parts) {
    if (part.file != edit.file || part.begin < done || part.end > end) {
      return std::nullopt;
    }
    text += source->second.substr(done, part.begin - done) + part.text;
    done = part.end;
  }
  return text + source->second.substr(done, end - done);
}

// Adds one subject to a score.
class SubjectScorer {
 public:
  SubjectScorer(const SubjectFacts& subject, Score& score)
      : subject_(subject),
        settled_(settle(subject)),
        score_(score),
        own_{empty_tally(subject.name, score.total), subject.kernel, subject.liger_stands_in} {
    tally_named(score.kernels, subject.kernel, score.total);
    for (const CaseFacts& input : subject.cases) {
      tally_named(score.groups, input.group, score.total);
      if (input.group == normal_group) {
        own_.median_width = std::max(own_.median_width, input.power.median_width);
      }
    }
  }

  void add_to(SweepCounts& sweep) {
    sweep.add(sweep_and_tune());
    for (const SettledBuild& build : settled_.correct) {
      score_.correct_builds.push_back(score_correct_build(build));
    }
    for (const SettledBuild& mutant : settled_.mutants) {
      score_.mutants.push_back(score_mutant(mutant));
    }
    if (subject_.change) {
      score_.changes.push_back(score_change(*subject_.change));
    }
    for (const std::string& warning : subject_.warnings) {
      const bool named = warning.starts_with(subject_.name);
      add_once(score_.warnings, named ? warning : subject_.name + ": " + warning);
    }
    score_.subjects.push_back(own_);
  }

 private:
  // The fixed-input oracle is the first of the facts' oracles.
  static constexpr std::size_t main_index = 0;

  SweepCounts sweep_and_tune() {
    SweepCounts counts;
    for (const SettledBuild& build : settled_.correct) {
      if (build.status == Status::ran) {
        counts.add_correct_build(subject_.cases, *build.execution);
      }
    }
    for (const SettledBuild& mutant : settled_.mutants) {
      if (mutant.effect) {
        counts.add_mutant(subject_.cases, *settled_.original(), *mutant.execution, *mutant.effect);
      }
    }
    tuned_pair_ = counts.tightest();
    if (settled_.original() != nullptr) {
      own_.tuned = tolerance_of(tuned_pair_);
      own_.best_pair = counts.best();
    }
    return counts;
  }

  Votes rejections(const RunFacts& run) const {
    Votes votes(score_.total.oracles.size());
    for (std::size_t oracle = 0; oracle + 1 < votes.size(); ++oracle) {
      votes[oracle] = run.verdicts.at(oracle) == Verdict::rejected ? 1 : 0;
    }
    votes.back() = pair_rejects(tuned_pair_, run.distance) ? 1 : 0;
    return votes;
  }

  // Two subjects may show different files under one name; the later one then gets a prefix.
  std::string keep_source(const std::string& file) {
    const auto source = subject_.sources.find(file);
    if (source == subject_.sources.end()) {
      return file;
    }
    for (const std::string& name : {file, subject_.kernel + "/" + file}) {
      if (score_.sources.try_emplace(name, source->second).first->second == source->second) {
        return name;
      }
    }
    return score_.sources.try_emplace(subject_.name + "/" + file, source->second).first->first;
  }

  ScoredBuild describe(const SettledBuild& build) {
    const edit::Edit& edit = build.facts->edit;
    ScoredBuild scored{.id = edit.id,
                       .kernel = subject_.kernel,
                       .subject = subject_.name,
                       .operator_name = edit.operator_name,
                       .description = edit.description,
                       .file = keep_source(edit.file),
                       .begin = edit.begin,
                       .end = edit.end,
                       .diff = build.facts->diff,
                       .status = build.status,
                       .detail = build.detail,
                       .duplicate_of = build.duplicate_of};
    const bool judged = build.status == Status::ran || build.status == Status::effective;
    if (judged && build.execution->rejection) {
      scored.rejection = evidence_of(*build.execution->rejection, subject_);
    }
    return scored;
  }

  CorrectBuild score_correct_build(const SettledBuild& build) {
    CorrectBuild scored{describe(build), &build == &settled_.correct.front()};
    if (build.status != Status::ran) {
      return scored;
    }
    for (std::size_t index = 0; index < subject_.cases.size(); ++index) {
      const std::string& group = subject_.cases[index].group;
      const RunFacts& run = build.execution->runs[index];
      const Votes votes = rejections(run);
      const bool certified = run.verdicts.at(main_index) != Verdict::inconclusive;
      count_run(score_.total, certified, votes);
      count_run(own_, certified, votes);
      count_run(tally_named(score_.kernels, subject_.kernel, score_.total), certified, votes);
      count_run(tally_named(score_.groups, group, score_.total), certified, votes);
      ++scored.runs;
      for (const std::string& oracle : names_of(votes)) {
        ++scored.false_alarms[oracle];
      }
      if (votes[main_index] != 0) {
        add_once(scored.exposed_by, group);
      }
      if (!certified) {
        add_once(own_.uncertified_groups, group);
      }
    }
    return scored;
  }

  // Absent if the mutant is like the original on every input of the group.
  std::optional<Votes> kills_in(const std::string& group, const Execution& mutant) const {
    Votes kills(own_.oracles.size());
    bool shows = false;
    for (std::size_t index = 0; index < subject_.cases.size(); ++index) {
      if (subject_.cases[index].group != group) {
        continue;
      }
      const Votes of_mutant = rejections(mutant.runs[index]);
      const Votes of_original = rejections(settled_.original()->runs[index]);
      shows = shows || mutant.runs[index].differs;
      for (std::size_t oracle = 0; oracle < kills.size(); ++oracle) {
        if (of_mutant[oracle] != 0 && of_original[oracle] == 0) {
          kills[oracle] = 1;
          shows = true;
        }
      }
    }
    return shows ? std::optional(kills) : std::nullopt;
  }

  ScoredMutant score_mutant(const SettledBuild& mutant) {
    const edit::Edit& edit = mutant.facts->edit;
    ScoredMutant scored{describe(mutant), edit.family, edit.function,
                        replacement_of(edit, subject_.sources), mutant.effect};
    scored.reached = mutant.facts->reached;
    scored.screened = mutant.execution != nullptr && mutant.execution->screened;
    Tally& family = tally_named(score_.families, edit.family, score_.total);
    if (!mutant.effect) {
      return scored;
    }
    Votes kills(own_.oracles.size());
    for (Tally& group : score_.groups) {
      const std::optional<Votes> here = kills_in(group.name, *mutant.execution);
      if (!here) {
        continue;
      }
      count_mutant(group, *mutant.effect, *here);
      if ((*here)[main_index] != 0) {
        scored.exposed_by.push_back(group.name);
      }
      add_votes(kills, *here);
    }
    count_mutant(score_.total, *mutant.effect, kills);
    count_mutant(own_, *mutant.effect, kills);
    count_mutant(family, *mutant.effect, kills);
    count_mutant(tally_named(score_.kernels, subject_.kernel, score_.total), *mutant.effect, kills);
    scored.killed_by = names_of(kills);
    return scored;
  }

  std::vector<std::string> names_of(const Votes& votes) const {
    std::vector<std::string> names;
    for (std::size_t oracle = 0; oracle < votes.size(); ++oracle) {
      if (votes[oracle] != 0) {
        names.push_back(own_.oracles[oracle].name);
      }
    }
    return names;
  }

  ScoredChange score_change(const ChangeFacts& change) const {
    ScoredChange scored{subject_.name, change.label, change.expected};
    scored.result = result_of(subject_, settled_);
    if (!scored.result) {
      return scored;
    }
    const Execution& after = *settled_.correct.front().execution;
    const Execution& blamed = scored.result == ChangeResult::fix_rejected ? after : *change.before;
    scored.crash = blamed.crash;
    if (blamed.rejection) {
      scored.rejection = evidence_of(*blamed.rejection, subject_);
    }
    Votes noticed(own_.oracles.size());
    Votes noticed_on_normal = noticed;
    Votes against_fix = noticed;
    for (std::size_t index = 0; index < subject_.cases.size() && !after.crash; ++index) {
      const std::string& group = subject_.cases[index].group;
      add_votes(against_fix, rejections(after.runs[index]));
      if (!blamed.crash && blamed.runs[index].verdicts.at(main_index) == Verdict::rejected) {
        add_once(scored.exposed_by, group);
      }
      const auto kills = change.before->crash ? std::nullopt : kills_in(group, *change.before);
      if (kills) {
        add_votes(noticed, *kills);
        noticed_on_normal = group == normal_group ? *kills : noticed_on_normal;
      }
      scored.differs = scored.differs || kills.has_value();
    }
    scored.noticed_by = names_of(noticed);
    scored.noticed_on_normal = names_of(noticed_on_normal);
    scored.fix_rejected_by = names_of(against_fix);
    return scored;
  }

  const SubjectFacts& subject_;
  SettledSubject settled_;
  Score& score_;
  SubjectScore own_;
  std::size_t tuned_pair_ = 0;
};

}  // namespace

void add_subject(const SubjectFacts& subject, Score& score, SweepCounts& sweep) {
  SubjectScorer(subject, score).add_to(sweep);
}

}  // namespace numoracle::score
