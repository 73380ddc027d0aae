// numoracle grade: judges a solution in KernelBench's format. The Python package does the work.
#include <fmt/core.h>

#include "check/rung.hpp"
#include "command.hpp"
#include "frontends/python/interpreter.hpp"
#include "support/error.hpp"
#include "support/process.hpp"

namespace numoracle::app {
namespace {

Exit run_grade(const Arguments& arguments) {
  const json::Value request =
      json::Object{{"problem", arguments.text("PROBLEM")},
                   {"solution", arguments.text("SOLUTION")},
                   {"rounding", arguments.text("--rounding", "anywhere")},
                   {"groups", arguments.text("--groups")},
                   {"dtype", arguments.text("--dtype")},
                   {"backend", arguments.text("--backend", "auto")},
                   {"seed", arguments.integer("--seed", 0, 1 << 30).value_or(1)},
                   {"timeout", arguments.number("--timeout", 0.1, 86400).value_or(600)},
                   {"as_json", arguments.has("--json")}};
  frontends::require_python_package("grading");
  const int status = wait_for_process(start_process(
      {frontends::python_interpreter(), "-m", "numoracle._grading", request.dump()}, {}));
  if (status > static_cast<int>(Exit::failure)) {
    throw EnvironmentError("the grader died, with status {}", status);
  }
  return static_cast<Exit>(status);
}

const Registration grade_command({
    "grade",
    "Judge a solution in KernelBench's format over the input groups",
    {
        {"PROBLEM", "A Python file with Model, get_inputs and get_init_inputs",
         Option::Count::required},
        {"SOLUTION", "A Python file with ModelNew", Option::Count::required},
        {"--rounding", "The lowest rung that passes; anywhere by default", Option::Count::optional,
         check::rung_names()},
        {"--groups", "Only these input groups, as A,B; the problem's own inputs always run"},
        {"--dtype",
         "Convert both models and the inputs to this format",
         Option::Count::optional,
         {"f32", "bf16", "f16"}},
        {"--backend",
         "Where the solution runs; auto takes a GPU if there is one",
         Option::Count::optional,
         {"auto", "gpu", "cpu"}},
        {"--seed", "Fixes the weights and the inputs; 1 by default"},
        {"--timeout",
         "Seconds that the solution may take to load, or for one input; 600 by default"},
        {"--json", "Print the result as JSON", Option::Count::flag},
    },
    run_grade,
});

}  // namespace
}  // namespace numoracle::app
