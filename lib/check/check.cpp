#include "check/check.hpp"

#include <fmt/core.h>

#include "baseline/baseline.hpp"

namespace numoracle::check {
namespace {

// The line that lists the assumptions stays the last.
void add_line(std::string& text, std::string_view label, std::string_view line) {
  const std::size_t assumes = text.rfind("\nassumes ");
  text.insert(assumes == std::string::npos ? text.size() : assumes + 1,
              fmt::format("{:<9}{}\n", label, line));
}

}  // namespace

oracle::Explanation judge(const Problem& problem) {
  oracle::Explanation result =
      oracle::explain(problem.program, problem.inputs, problem.outputs, problem.options);
  if (!result.text.ends_with('\n')) {
    result.text += '\n';
  }
  // The comparison takes a second evaluation, which an accepted output should not pay for.
  if (result.verdict == Verdict::rejected) {
    const baseline::Expected expected(problem.program, problem.inputs);
    const bool passes = expected.judge("torch", {})(problem.outputs) == Verdict::accepted;
    add_line(result.text, "compare",
             passes ? "torch.testing.assert_close would pass this output"
                    : "torch.testing.assert_close would fail this output too");
    result.details.set("compare", json::Object{{"torch", passes ? "accepted" : "rejected"}});
  }
  for (const std::string& note : problem.notes) {
    add_line(result.text, "note", note);
  }
  result.details.set("notes", problem.notes);
  return result;
}

}  // namespace numoracle::check
