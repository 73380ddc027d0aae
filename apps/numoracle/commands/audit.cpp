// numoracle audit: shows which faults a tolerance lets through on saved inputs.
#include "check/audit.hpp"

#include <fmt/core.h>

#include <limits>

#include "support/error.hpp"
#include "tensor_options.hpp"

namespace numoracle::app {
namespace {

std::optional<baseline::Tolerance> read_tolerance(const Arguments& arguments) {
  constexpr double highest = std::numeric_limits<double>::max();
  const std::optional<double> atol = arguments.number("--atol", 0, highest);
  const std::optional<double> rtol = arguments.number("--rtol", 0, highest);
  if (atol && rtol) {
    return baseline::Tolerance{*atol, *rtol};
  }
  if (atol || rtol) {
    throw InputError("give both --atol and --rtol, or neither");
  }
  return std::nullopt;
}

Exit run_audit(const Arguments& arguments) {
  const std::optional<baseline::Tolerance> tolerance = read_tolerance(arguments);
  const check::Audit result =
      check::audit(check::resolve(read_request(arguments), check::Outputs::optional), tolerance);
  fmt::print("{}", arguments.has("--json") ? result.details.dump(2) + "\n" : result.text);
  return Exit::success;
}

const Registration audit_command({
    "audit",
    "Show which faults a tolerance lets through on saved inputs",
    tensor_options({{"--atol", "The absolute tolerance; by default, that of assert_close"},
                    {"--rtol", "The relative tolerance"}}),
    run_audit,
});

}  // namespace
}  // namespace numoracle::app
