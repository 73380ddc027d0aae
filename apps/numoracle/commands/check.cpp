// numoracle check: judges saved outputs against a reference.
#include "check/check.hpp"

#include <fmt/core.h>

#include "tensor_options.hpp"

namespace numoracle::app {
namespace {

Exit run_check(const Arguments& arguments) {
  const oracle::Explanation result =
      check::judge(check::resolve(read_request(arguments), check::Outputs::required));
  fmt::print("{}", arguments.has("--json") ? result.details.dump(2) + "\n" : result.text);
  if (result.verdict == Verdict::rejected) {
    return Exit::rejected;
  }
  return result.verdict == Verdict::inconclusive ? Exit::inconclusive : Exit::success;
}

const Registration check_command({"check", "Judge a kernel's saved outputs against a reference",
                                  tensor_options(), run_check});

}  // namespace
}  // namespace numoracle::app
