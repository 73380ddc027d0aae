// numoracle check: judges saved outputs against a reference.
#include "check/check.hpp"

#include <fmt/core.h>

#include "support/files.hpp"
#include "tensor_options.hpp"

namespace numoracle::app {
namespace {

Exit run_check(const Arguments& arguments) {
  const check::Request request = read_request(arguments);
  const check::Judgement result = check::judge(check::resolve(request, check::Outputs::required));
  if (arguments.has("--pin") && result.verdict == Verdict::accepted) {
    write_file(arguments.text("--pin"), result.pinned.value_or(request.reference).text());
  }
  fmt::print("{}", arguments.has("--json") ? result.details.dump(2) + "\n" : result.text);
  if (result.verdict == Verdict::rejected) {
    return Exit::rejected;
  }
  return result.verdict == Verdict::inconclusive ? Exit::inconclusive : Exit::success;
}

const Registration check_command(
    {"check", "Judge a kernel's saved outputs against a reference",
     tensor_options({{"--pin", "After a pass, write the reference that fitted to this file"}}),
     run_check});

}  // namespace
}  // namespace numoracle::app
