// These views are for other programs: CSV, JUnit XML and the mutation-testing report schema of
// Stryker.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/figures.hpp"
#include "report/findings.hpp"
#include "report/report.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace numoracle::report {
namespace {

using score::CorrectBuild;
using score::Score;
using score::ScoredBuild;
using score::ScoredMutant;
using score::Status;

// Says why a build has no verdict.
std::string reason(const ScoredBuild& build) {
  std::string text = name_of(build.status);
  text += build.duplicate_of ? " of " + *build.duplicate_of : "";
  return build.detail ? text + ": " + *build.detail : text;
}

// Returns the subject of a mutant, or an empty one if a report that was edited has lost it.
const score::SubjectScore& subject_of(const ScoredMutant& mutant, const Score& score) {
  static const score::SubjectScore unknown;
  const auto found = std::ranges::find(score.subjects, mutant.subject, &score::SubjectScore::name);
  return found == score.subjects.end() ? unknown : *found;
}

// The quoting follows RFC 4180. A spreadsheet runs a cell that starts like a formula, unless an
// apostrophe leads it.
std::string csv_cell(const std::string& value) {
  std::string text = printable(value);
  if (trim(text).find_first_of("=+-@") == 0 || text.starts_with('\t')) {
    text.insert(0, "'");
  }
  if (text.find_first_of("\",;\t\n") == std::string::npos) {
    return text;
  }
  return "\"" + join(split(text, '"'), "\"\"") + "\"";
}

std::string csv_line(std::vector<std::string> cells) {
  std::transform(cells.begin(), cells.end(), cells.begin(), csv_cell);
  return join(cells, ",") + "\r\n";
}

std::string xml(std::string_view value) {
  std::string text;
  for (const char letter : printable(value)) {
    const bool special = std::string_view("<>&\"'\n\t").find(letter) != std::string_view::npos;
    text += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return text;
}

// Collects the test cases of one <testsuite>.
class Suite {
 public:
  enum class Result { passed, failure, error, skipped };

  struct Case {
    Result result = Result::passed;
    std::string message;
    std::string body;
  };

  void add(const std::string& class_name, const std::string& name, const Case& test) {
    ++counts_[test.result];
    ++tests_;
    cases_ += fmt::format(R"(    <testcase classname="{}" name="{}")", xml(class_name), xml(name));
    if (test.result == Result::passed) {
      cases_ += "/>\n";
      return;
    }
    const char* tag = test.result == Result::failure ? "failure"
                      : test.result == Result::error ? "error"
                                                     : "skipped";
    cases_ += fmt::format("><{0} message=\"{1}\">{2}</{0}></testcase>\n", tag, xml(test.message),
                          xml(test.body));
  }

  std::string text(const std::string& name) {
    return fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\">\n{}"
        "  </testsuite>\n",
        xml(name), tests_, counts_[Result::failure], counts_[Result::error],
        counts_[Result::skipped], cases_);
  }

 private:
  std::map<Result, int> counts_;
  int tests_ = 0;
  std::string cases_;
};

Suite::Case junit_case(const CorrectBuild& build) {
  if (build.status == Status::crashed) {
    return {Suite::Result::error, reason(build), build.diff};
  }
  if (build.status != Status::ran) {
    return {Suite::Result::skipped, reason(build)};
  }
  if (build.false_alarms_of() > 0) {
    return {Suite::Result::failure,
            fmt::format("numoracle rejects {} of {} runs", build.false_alarms_of(), build.runs),
            explanation(build.rejection)};
  }
  return {};
}

Suite::Case junit_case(const ScoredMutant& mutant, const Score& score) {
  if (mutant.survives(score.judge())) {
    return {Suite::Result::failure, "survives: " + mutant.description,
            place(mutant) + "\n" + mutant.diff};
  }
  if (mutant.status == Status::effective || mutant.status == Status::crashed) {
    return {};
  }
  return {Suite::Result::skipped, reason(mutant)};
}

Suite::Case junit_case(const score::ScoredChange& change) {
  if (!change.result) {
    return {Suite::Result::skipped, "pending"};
  }
  const bool passed = change.expected ? change.result == change.expected
                                      : change.result != score::ChangeResult::fix_rejected;
  return {passed ? Suite::Result::passed : Suite::Result::failure, change_outcome(change),
          change_text(change)};
}

// The schema has no status for a mutant that changes nothing, and leaves RuntimeError out of its
// score, so the first is Ignored and a crash is Killed.
const char* stryker_status(const ScoredMutant& mutant, const Score& score) {
  switch (mutant.status) {
    case Status::effective:
      return mutant.survives(score.judge()) ? "Survived" : "Killed";
    case Status::crashed:
      return "Killed";
    case Status::no_effect:
      return mutant.reached.value_or(true) ? "Ignored" : "NoCoverage";
    case Status::not_compiled:
      return "CompileError";
    case Status::pending:
      return "Pending";
    default:
      return "Ignored";
  }
}

// Our columns count bytes, and the schema's count UTF-16 units.
json::Value stryker_position(const std::vector<std::string>& lines, edit::Position position) {
  int column = 1;
  if (position.line >= 1 && position.line <= std::ssize(lines)) {
    const std::string_view line = lines[position.line - 1];
    for (const char letter : line.substr(0, std::max(position.column - 1, 0))) {
      const auto byte = static_cast<unsigned char>(letter);
      column += (byte < 0x80 || byte >= 0xC0 ? 1 : 0) + (byte >= 0xF0 ? 1 : 0);
    }
  }
  return json::Object{{"line", std::max(position.line, 1)}, {"column", column}};
}

json::Value stryker_mutant(const ScoredMutant& mutant, const std::vector<std::string>& lines,
                           const Score& score) {
  const json::Object location = {{"start", stryker_position(lines, mutant.begin)},
                                 {"end", stryker_position(lines, mutant.end)}};
  json::Value value = json::Object{{"id", mutant.id},
                                   {"mutatorName", mutant.operator_name},
                                   {"description", mutant.subject + ": " + mutant.description},
                                   {"location", location},
                                   {"status", stryker_status(mutant, score)}};
  if (mutant.replacement) {
    value.set("replacement", *mutant.replacement);
  }
  if (mutant.status != Status::effective) {
    value.set("statusReason", reason(mutant));
  } else if (score.is_of_suite() && mutant.detail) {
    value.set("statusReason", *mutant.detail);
  } else if (!mutant.survives(score.judge())) {
    value.set("statusReason", "rejected on " + join(mutant.exposed_by, ", "));
  } else if (const auto& doubts = subject_of(mutant, score).warnings; !doubts.empty()) {
    value.set("statusReason", mutant.subject + ": " + join(doubts, " "));
  }
  return value;
}

// A viewer colours the source by this name.
const char* highlighting_of(const std::string& file) {
  return lower_case(file).ends_with(".py") ? "python" : "cpp";
}

// This writes one mutant at a time, since a tree of them all would be large.
std::string stryker_file(const std::string& file, const std::vector<const ScoredMutant*>& mutants,
                         const Score& score) {
  const std::string source = score.sources.contains(file) ? score.sources.at(file) : "";
  const std::vector<std::string> lines = split(source, '\n');
  std::string text;
  for (const ScoredMutant* mutant : mutants) {
    text += (text.empty() ? "\n" : ",\n") + stryker_mutant(*mutant, lines, score).dump();
  }
  return fmt::format(R"({{"language":"{}","source":{},"mutants":[{}]}})", highlighting_of(file),
                     json::Value(source).dump(), text);
}

}  // namespace

std::string csv(const Score& score) {
  std::vector<std::string> header = {"id",           "kernel", "subject",    "family",
                                     "operator",     "file",   "line",       "function",
                                     "description",  "status", "effect",     "reached",
                                     "duplicate_of", "detail", "exposed_by", "diff"};
  for (const score::OracleTally& oracle : score.total.oracles) {
    header.push_back("killed_by_" + oracle.name);
  }
  header.insert(header.end(), {"target", "subject_warnings"});
  std::string text = csv_line(header);
  for (const ScoredMutant& mutant : score.mutants) {
    std::vector<std::string> cells = {mutant.id,
                                      mutant.kernel,
                                      mutant.subject,
                                      mutant.family,
                                      mutant.operator_name,
                                      mutant.file,
                                      std::to_string(mutant.begin.line),
                                      mutant.function,
                                      mutant.description,
                                      name_of(mutant.status),
                                      mutant.effect ? name_of(*mutant.effect) : "",
                                      mutant.reached ? (*mutant.reached ? "1" : "0") : "",
                                      mutant.duplicate_of.value_or(""),
                                      mutant.detail.value_or(""),
                                      join(mutant.exposed_by, " "),
                                      mutant.diff};
    for (const score::OracleTally& oracle : score.total.oracles) {
      const char* killed = mutant.is_killed_by(oracle.name) ? "1" : "0";
      cells.emplace_back(mutant.status == Status::effective ? killed : "");
    }
    const score::SubjectScore& subject = subject_of(mutant, score);
    cells.insert(cells.end(), {subject.compilation.target, join(subject.warnings, "\n")});
    text += csv_line(cells);
  }
  return text;
}

std::string junit(const Score& score) {
  std::map<std::string, Suite> suites;
  for (const CorrectBuild& build : score.correct_builds) {
    suites[build.subject].add(build.subject + ".correct", build.id, junit_case(build));
  }
  for (const ScoredMutant& mutant : score.mutants) {
    suites[mutant.subject].add(mutant.subject + ".mutants", mutant.id, junit_case(mutant, score));
  }
  for (const score::ScoredChange& change : score.changes) {
    suites[change.subject].add(change.subject, "change", junit_case(change));
  }
  for (const score::GateResult& gate : score.gates) {
    const Suite::Result result = gate.passed ? Suite::Result::passed : Suite::Result::failure;
    suites["gates"].add("gates", gate.name, {result, gate.message, join(gate.offenders, "\n")});
  }
  std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
  text += fmt::format("<testsuites name=\"{}\">\n", xml(score.campaign));
  // JUnit has no warnings, and a skipped test is the nearest thing that test pages show.
  if (const std::vector<std::string> all = warnings(score); !all.empty()) {
    Suite suite;
    for (const std::string& warning : all) {
      suite.add("warnings", warning, {Suite::Result::skipped, warning});
    }
    text += suite.text("warnings");
  }
  for (auto& [name, suite] : suites) {
    text += suite.text(name);
  }
  return text + "</testsuites>\n";
}

std::string stryker(const Score& score) {
  std::map<std::string, std::vector<const ScoredMutant*>> by_file;
  for (const ScoredMutant& mutant : score.mutants) {
    by_file[mutant.file.empty() ? mutant.subject : mutant.file].push_back(&mutant);
  }
  std::string files;
  for (const auto& [file, mutants] : by_file) {
    files += (files.empty() ? "\n" : ",\n") + json::Value(file).dump() + ":";
    files += stryker_file(file, mutants, score);
  }
  const json::Value framework = json::Object{{"name", "numoracle"}, {"version", score.version}};
  const json::Value config = json::Object{{"warnings", warnings(score)}};
  // The thresholds only choose a viewer's colours. The schema leaves the form of `config` free.
  return fmt::format(
      R"({{"schemaVersion":"2","thresholds":{{"high":95,"low":80}},"framework":{},"config":{},"files":{{{}}}}})"
      "\n",
      framework.dump(), config.dump(), files);
}

}  // namespace numoracle::report
