// The Markdown views are a summary for a pull request, every table, and two reports side by side.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/figures.hpp"
#include "report/findings.hpp"
#include "report/report.hpp"
#include "score/names.hpp"
#include "support/text.hpp"

namespace numoracle::report {
namespace {

using score::main_oracle;
using score::OracleTally;
using score::Score;
using score::ScoredMutant;
using score::Status;
using score::SubjectScore;
using score::Tally;

// With these limits, a summary stays under GitHub's limit of 65,536 characters for a comment.
constexpr std::size_t most_survivors = 20;
constexpr std::size_t most_diff_lines = 6;
constexpr std::size_t most_fault_lines = 60;
constexpr std::size_t most_warning_lines = 20;

std::string paragraph(const std::string& text) {
  return markdown_text(text) + "\n";
}

std::string provenance(const Score& score) {
  std::vector<std::string> sentences = {"Campaign " + title(score) + ".", targets(score),
                                        scores_mutants(score) ? census(score) : "",
                                        resolution(score)};
  std::erase(sentences, "");
  return paragraph(join(sentences, " "));
}

std::string markdown_warnings(const Score& score, std::size_t most_lines) {
  const std::vector<std::string> all = warnings(score);
  return all.empty() ? ""
                     : fmt::format("### Warnings ({})\n\n{}", all.size(),
                                   markdown_block(excerpt(join(all, "\n"), most_lines)));
}

std::string folded(const std::string& summary, const std::string& body) {
  return fmt::format("<details><summary>{}</summary>\n\n{}\n</details>\n", summary, body);
}

std::string oracle_section(const Score& score) {
  const std::vector<std::string> notes = oracle_notes(score);
  return markdown_table(oracle_table(score)) +
         (notes.empty() ? "" : "\n" + paragraph(join(notes, " ")));
}

Table gate_table(const Score& score) {
  Table table{.header = {"gate", "result", "reason"}, .label_columns = 3};
  for (const score::GateResult& gate : score.gates) {
    table.rows.push_back({gate.name, gate.passed ? "passed" : "FAILED", gate.message});
  }
  return table;
}

std::string survivor_section(const Score& score) {
  const std::vector<Survivor> all = survivors(score);
  std::vector<std::string> texts;
  for (std::size_t index = 0; index < all.size() && index < most_survivors; ++index) {
    texts.push_back(survivor_text(all[index], most_diff_lines));
  }
  const std::string summary = fmt::format("Edits that survive {} ({} of {} shown)", score.judge(),
                                          texts.size(), all.size());
  return all.empty() ? "" : folded(summary, markdown_block(join(texts, "\n"), "diff"));
}

Table group_table(const Score& score) {
  std::map<std::string, std::int64_t> killed_alone;
  for (const ScoredMutant& mutant : score.mutants) {
    if (mutant.exposed_by.size() == 1) {
      ++killed_alone[mutant.exposed_by.front()];
    }
  }
  Table table{.header = {"input group", "uncertified runs", "killed, of those that differ",
                         "killed by no other group"}};
  for (const Tally& group : score.groups) {
    table.rows.push_back({group.name, ratio(group.uncertified_runs, group.correct_runs),
                          ratio(group.of(main_oracle).killed, group.effective_mutants),
                          with_commas(killed_alone[group.name])});
  }
  return table;
}

Table subject_table(const Score& score) {
  const auto text_of = [](const auto& pair) {
    return pair ? fmt::format("{:.2g} / {:.2g}", pair->atol, pair->rtol) : "none";
  };
  Table table{.header = {"subject", "killed", "subtle killed", "false alarms", "distinct outputs",
                         "region width", "resolution", "tuned atol / rtol", "best pair",
                         "it kills"}};
  for (const SubjectScore& subject : score.subjects) {
    const OracleTally& tally = subject.of(main_oracle);
    table.rows.push_back(
        {subject.name, ratio(tally.killed, subject.effective_mutants),
         ratio(tally.subtle_killed, subject.subtle_mutants),
         ratio(tally.false_alarms, subject.correct_runs),
         subject.distinct_outputs > 0 ? with_commas(subject.distinct_outputs) : "unknown",
         fmt::format("{:.3g}", subject.median_width),
         subject.resolution ? fmt::format("{:.2g}", *subject.resolution) : "none",
         text_of(subject.tuned), text_of(subject.best_pair),
         ratio(subject.best_pair ? subject.best_pair->killed : 0, subject.effective_mutants)});
  }
  return table;
}

// Lists each family and kernel in which a baseline kills more than numoracle.
Table baseline_win_table(const Score& score) {
  Table table{.header = {"where", "baseline", "it kills", "numoracle kills", "its false alarms"},
              .label_columns = 2};
  const auto add = [&](const char* kind, const Tally& part, const Tally& runs) {
    const std::int64_t ours = part.of(main_oracle).killed;
    for (const OracleTally& rival : part.oracles) {
      if (!score::is_numoracle(rival.name) && rival.killed > ours) {
        table.rows.push_back({kind + part.name, rival.name,
                              ratio(rival.killed, part.effective_mutants),
                              ratio(ours, part.effective_mutants),
                              ratio(runs.of(rival.name).false_alarms, runs.correct_runs)});
      }
    }
  };
  for (const Tally& family : score.families) {
    add("family ", family, score.total);
  }
  for (const Tally& kernel : score.kernels) {
    add("kernel ", kernel, kernel);
  }
  return table;
}

Table survivor_table(const Score& score) {
  std::map<std::string, std::vector<const ScoredMutant*>> by_operator;
  for (const ScoredMutant& mutant : score.mutants) {
    if (mutant.effect) {
      by_operator[mutant.operator_name].push_back(&mutant);
    }
  }
  Table table{.header = {"operator", "survive numoracle", "subtle", "latent", "gross"}};
  for (const auto& [name, mutants] : by_operator) {
    std::map<score::Effect, std::int64_t> alive;
    std::int64_t all_alive = 0;
    for (const ScoredMutant* mutant : mutants) {
      alive[*mutant->effect] += mutant->survives() ? 1 : 0;
      all_alive += mutant->survives() ? 1 : 0;
    }
    if (all_alive > 0) {
      table.rows.push_back(
          {name, ratio(all_alive, std::ssize(mutants)), with_commas(alive[score::Effect::subtle]),
           with_commas(alive[score::Effect::latent]), with_commas(alive[score::Effect::gross])});
    }
  }
  return table;
}

// Shows which kinds of variant really test an oracle, and which only repeat the original's bits.
Table variant_table(const Score& score) {
  struct Counts {
    std::int64_t builds = 0;
    std::int64_t runs = 0;
    std::int64_t differing = 0;
  };
  std::map<std::string, Counts> by_operator;
  for (const score::CorrectBuild* build : score.correct_builds_with(Status::ran)) {
    if (!build->original) {
      Counts& counts = by_operator[build->operator_name];
      ++counts.builds;
      counts.runs += build->runs;
      counts.differing += build->differing_runs;
    }
  }
  Table table{.header = {"operator", "variants", "runs that differ from the original's"}};
  for (const auto& [name, counts] : by_operator) {
    table.rows.push_back({name, with_commas(counts.builds), ratio(counts.differing, counts.runs)});
  }
  return table;
}

Table permitted_table(const Score& score) {
  std::map<std::string, std::vector<std::string>> by_operator;
  for (const score::PermittedEdit& edit : score.permitted_edits) {
    by_operator[edit.operator_name].push_back(edit.subject);
  }
  Table table{.header = {"operator", "subjects", "edits"}, .label_columns = 2};
  for (auto& [name, subjects] : by_operator) {
    const std::int64_t edits = std::ssize(subjects);
    subjects.erase(std::unique(subjects.begin(), subjects.end()), subjects.end());
    table.rows.push_back({name, score::some_of(subjects), with_commas(edits)});
  }
  return table;
}

std::string section(const std::string& heading, const Table& table) {
  return fmt::format("### {}\n\n{}", heading,
                     table.rows.empty() ? "None.\n" : markdown_table(table));
}

bool ran(const ScoredMutant& mutant) {
  return mutant.status == Status::effective || mutant.status == Status::no_effect ||
         (mutant.status == Status::crashed && !mutant.screened);
}

std::string outcome(const ScoredMutant& mutant, const Score& score) {
  if (mutant.status != Status::effective) {
    return name_of(mutant.status);
  }
  return mutant.survives(score.judge()) ? "effective, survives" : "effective, killed";
}

// A difference in inputs would pass for a difference between devices.
std::vector<std::string> subjects_with_other_inputs(const Score& first, const Score& second) {
  std::map<std::string, std::int64_t> inputs;
  for (const score::CorrectBuild& build : first.correct_builds) {
    if (build.original) {
      inputs[build.subject] = build.runs;
    }
  }
  std::vector<std::string> names;
  for (const score::CorrectBuild& build : second.correct_builds) {
    if (build.original && inputs.contains(build.subject) &&
        (inputs[build.subject] != build.runs || first.seed != second.seed)) {
      names.push_back(build.subject);
    }
  }
  return names;
}

}  // namespace

std::string markdown(const Score& score) {
  std::vector<std::string> parts = {"## Mutation testing: " + paragraph(score.campaign),
                                    "**" + markdown_text(conclusion(score)) + "**\n"};
  if (const std::vector<std::string> texts = faults(score); !texts.empty()) {
    parts.push_back("### Correct builds that were rejected or crashed\n\n" +
                    markdown_block(excerpt(join(texts, "\n"), most_fault_lines)));
  }
  parts.push_back(score.gates.empty() ? "" : markdown_table(gate_table(score)));
  parts.push_back(markdown_warnings(score, most_warning_lines));
  parts.push_back(score.changes.empty() ? "" : markdown_table(change_table(score)));
  parts.push_back(scores_mutants(score) ? oracle_section(score) : "");
  if (!score.is_of_suite()) {
    parts.push_back(
        folded("False alarms by input group", markdown_table(false_alarm_table(score))));
  }
  parts.push_back(survivor_section(score));
  parts.push_back(provenance(score));
  std::erase(parts, "");
  return join(parts, "\n");
}

std::string tables(const Score& score) {
  const std::string warned = markdown_warnings(score, SIZE_MAX);
  const std::string opening =
      (warned.empty() ? "" : "\n" + warned) +
      (score.changes.empty() ? "" : "\n" + section("Changes", change_table(score)));
  if (!scores_mutants(score)) {
    return provenance(score) + "\n" + paragraph(conclusion(score)) + opening;
  }
  const std::string kills = "### " + oracle_heading(score) + "\n\n" + oracle_section(score);
  if (score.is_of_suite()) {
    return join({provenance(score) + opening, kills,
                 section("Kills by kernel", kill_table(score, score.kernels, "kernel"))},
                "\n");
  }
  std::vector<std::string> sections = {
      provenance(score) + opening,
      kills,
      section("Kills by family", kill_table(score, score.families, "family")),
      section("Kills by kernel", kill_table(score, score.kernels, "kernel")),
      section("False alarms by input group", false_alarm_table(score)),
      section("numoracle by input group", group_table(score)),
      section("What each part of numoracle adds", contribution_table(score)),
      section("Where a baseline kills more", baseline_win_table(score)),
      section("Survivors by operator", survivor_table(score)),
      section("numoracle and the best tolerances, by subject", subject_table(score))};
  // A report of version 0.1.0 has neither figure, and an empty table would say that there are none.
  if (score.total.distinct_outputs > 0) {
    sections.push_back(section("Variants by operator", variant_table(score)));
    sections.push_back(section("Edits that the references permit", permitted_table(score)));
  }
  return join(sections, "\n");
}

std::string agreement(const Score& first, const Score& second) {
  std::map<std::string_view, const ScoredMutant*> others;
  for (const ScoredMutant& mutant : second.mutants) {
    others[mutant.id] = &mutant;
  }
  Table differences{.header = {"mutant", "place", "edit", "first", "second"}, .label_columns = 5};
  std::int64_t shared = 0;
  std::int64_t screened = 0;
  std::int64_t compared = 0;
  std::int64_t same_status = 0;
  for (const ScoredMutant& mutant : first.mutants) {
    const auto found = others.find(mutant.id);
    if (found == others.end()) {
      continue;
    }
    const ScoredMutant& other = *found->second;
    ++shared;
    screened += mutant.screened || other.screened ? 1 : 0;
    if (ran(mutant) && ran(other)) {
      ++compared;
      same_status += mutant.status == other.status ? 1 : 0;
      if (outcome(mutant, first) != outcome(other, second)) {
        differences.rows.push_back({mutant.id, place(mutant), mutant.description,
                                    outcome(mutant, first), outcome(other, second)});
      }
    }
  }
  const Table summary{
      .header = {"mutants", "count"},
      .rows = {{"ran in both", with_commas(compared)},
               {"same status", ratio(same_status, compared)},
               {"same status and numoracle verdict",
                ratio(compared - std::ssize(differences.rows), compared)},
               {"left out: screened, so never on the GPU", with_commas(screened)},
               {"left out: no runs of its own in one or both",
                with_commas(shared - screened - compared)},
               {"left out: in one report only",
                with_commas(std::ssize(first.mutants) + std::ssize(second.mutants) - 2 * shared)}}};
  std::vector<std::string> parts = {
      paragraph(fmt::format("First: {}. {}", title(first), conclusion(first))),
      paragraph(fmt::format("Second: {}. {}", title(second), conclusion(second)))};
  if (const auto names = subjects_with_other_inputs(first, second); !names.empty()) {
    parts.push_back(paragraph("The two ran on different inputs for: " + join(names, ", ") + "."));
  }
  if (compared == 0) {
    parts.push_back(paragraph("No mutant ran in both, so nothing was compared."));
  }
  parts.push_back(section("Agreement", summary));
  parts.push_back(section("Disagreements", differences));
  return join(parts, "\n");
}

}  // namespace numoracle::report
