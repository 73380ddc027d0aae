// numoracle report: any view of a result, and gates applied after the run.
#include "report/report.hpp"

#include <fmt/core.h>

#include "command.hpp"
#include "output_folder.hpp"
#include "score/gates.hpp"
#include "score/score_json.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"

namespace numoracle::app {
namespace {

// Returns nothing unless the command line sets a gate.
std::optional<score::Gates> gates_of(const Arguments& arguments) {
  score::Gates gates{.min_kill_rate = arguments.number("--min-kill-rate", 0, 1),
                     .min_subtle_kill_rate = arguments.number("--min-subtle-kill-rate", 0, 1),
                     .max_resolution = arguments.number("--max-resolution", 0, 1)};
  if (arguments.has("--compare-with")) {
    gates.compare_with = score::report_path(arguments.text("--compare-with"));
    score::read_report(*gates.compare_with);  // A bad file is bad input, not a failed gate.
    if (same_file(*gates.compare_with, score::report_path(arguments.text("RESULT")))) {
      log::warn("--compare-with names the result itself, so the comparison shows nothing");
    }
  }
  if (gates.min_kill_rate || gates.min_subtle_kill_rate || gates.max_resolution ||
      gates.compare_with) {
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
  std::optional<score::Gates> gates = gates_of(arguments);
  score::Score score = read_result(arguments.text("RESULT"));
  if (gates) {
    gates->oracle = arguments.text("--oracle", score.judge());
    score.gates = score::check_gates(*gates, score);
  }
  const std::string text = arguments.has("--against")
                               ? report::agreement(score, read_result(arguments.text("--against")))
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
            {"--max-resolution", "Gate: an error of scale that every subject would reject"},
            {"--compare-with", "Gate: no survivor or false alarm that this earlier result lacks"},
            {"--oracle", "The oracle that the gates judge; numoracle by default"},
        },
    .run = run_report,
});

}  // namespace
}  // namespace numoracle::app
