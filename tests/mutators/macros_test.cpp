// Mutants inside the project's own macros.
#include <set>

#include "fixture.hpp"

namespace numoracle::mutators {
namespace {

TEST_CASE("a fault in a macro's body is put into one use at a time, however deep it lies") {
  if (!can_read_cuda()) {
    return;
  }
  const auto analysis =
      analysed(request_for("files/nested_macros.cu", "nested"), {.operators = {"swap_arithmetic"}});
  CHECK(analysis.warnings.empty());
  std::multiset<std::string> found;
  for (const edit::Edit& edit : analysis.edits) {
    if (edit.description.find("in the macro") != std::string::npos) {
      std::string text = edit.replacements.at(0).text;
      std::erase(text, ' ');
      found.insert(std::to_string(edit.begin.line) + ": " + text);
    }
  }
  CHECK(found == std::multiset<std::string>{"10: do{total=((x)*(x));}while(false)\n",
                                            "10: do{total-=((x)*(x));}while(false)\n",
                                            "10: do{total+=((x)/(x));}while(false)\n",
                                            "12: ((x-1)/(x-1))"});
}

TEST_CASE("a macro that would mean something else when written out is left, with a warning") {
  if (!can_read_cuda()) {
    return;
  }
  const auto analysis = analysed(request_for("files/nested_macros.cu", "pasted"));
  REQUIRE(analysis.warnings.size() == 1);
  CHECK_CONTAINS(analysis.warnings[0], "`pasted` lost mutation sites to the body of the macro");
  CHECK_FALSE(has_edit(analysis, "pasted", "swap_arithmetic"));
}

}  // namespace
}  // namespace numoracle::mutators
