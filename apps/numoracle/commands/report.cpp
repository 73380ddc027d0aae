// numoracle report: any view of a result, and gates applied after the run.
#include "report/report.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "command.hpp"
#include "score/gates.hpp"
#include "score/score_json.hpp"
#include "store/store.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"

namespace numoracle::app {
namespace {

std::string report_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ? path + "/report.json" : path;
}

// A run that is going on, or was stopped, has results that no report.json holds yet.
bool store_is_ahead(const std::string& folder) {
  std::error_code no_store;
  std::error_code no_report;
  const auto stored = std::filesystem::last_write_time(folder + "/results.sqlite", no_store);
  const auto reported = std::filesystem::last_write_time(report_file(folder), no_report);
  return !no_store && (no_report || stored > reported);
}

score::Score load(const std::string& path) {
  if (!store_is_ahead(path)) {
    return score::read_report(report_file(path));
  }
  const store::Manifest manifest = store::Store(path, store::Store::Access::read).load();
  score::Score score = score::score(manifest.facts);
  if (manifest.shard.count == 1) {
    score.gates = score::check_gates(manifest.gates, score);
  }
  return score;
}

// Absent unless the command line sets a gate.
std::optional<score::Gates> gates_of(const Arguments& arguments) {
  score::Gates gates{.oracle = arguments.text("--oracle", score::main_oracle),
                     .min_kill_rate = arguments.number("--min-kill-rate", 0, 1),
                     .min_subtle_kill_rate = arguments.number("--min-subtle-kill-rate", 0, 1)};
  if (arguments.has("--compare-with")) {
    gates.compare_with = report_file(arguments.text("--compare-with"));
    score::read_report(*gates.compare_with);  // A bad file is bad input, not a failed gate.
  }
  if (gates.min_kill_rate || gates.min_subtle_kill_rate || gates.compare_with) {
    return gates;
  }
  if (arguments.has("--oracle")) {
    throw InputError("--oracle needs a gate, such as --min-kill-rate or --compare-with");
  }
  return std::nullopt;
}

Exit run_report(const Arguments& arguments) {
  if (arguments.has("--against") && arguments.has("--format")) {
    throw InputError("--against prints a comparison in Markdown, and takes no --format");
  }
  const std::optional<score::Gates> gates = gates_of(arguments);
  score::Score score = load(arguments.text("RESULT"));
  if (gates) {
    score.gates = score::check_gates(*gates, score);
  }
  const std::string text = arguments.has("--against")
                               ? report::agreement(score, load(arguments.text("--against")))
                               : report::render(score, arguments.text("--format", "terminal"));
  fmt::print("{}", text);
  if (gates && !score.gates_pass()) {
    log::error("a gate failed");
    return Exit::rejected;
  }
  return Exit::success;
}

const Registration report_command({
    .name = "report",
    .help = "Show a result in another format, apply gates to it, or compare two results",
    .options =
        {
            {"RESULT", "An output folder, or its report.json", Option::Count::required},
            {"--format", "The view to print; terminal by default", Option::Count::optional,
             report::format_names()},
            {"--against", "Another result: print how far statuses and verdicts agree"},
            {"--min-kill-rate", "Gate: the least share of effective mutants killed, from 0 to 1"},
            {"--min-subtle-kill-rate", "Gate: the same for subtle mutants"},
            {"--compare-with", "Gate: no survivor or false alarm that this earlier result lacks"},
            {"--oracle", "The oracle that the gates judge; numoracle by default"},
        },
    .run = run_report,
});

}  // namespace
}  // namespace numoracle::app
