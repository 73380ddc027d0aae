#include "edit/edit.hpp"

#include "support/error.hpp"
#include "testing.hpp"

namespace numoracle::edit {
namespace {

const Sources sources = {{"k.cu", "a = b;\r\nc = d;\r\ne = f;\r\n"}, {"k.cuh", "g = h;\n"}};

Edit edit_of(std::vector<Replacement> replacements) {
  return {.id = "k-1", .role = Role::mutant, .replacements = std::move(replacements)};
}

TEST_CASE("replacements apply in order of place, and insertions at one byte in their own order") {
  const Edit edit = edit_of({{"k.cu", 5, 5, ")"},
                             {"k.cu", 4, 5, "x"},
                             {"k.cu", 4, 4, "f("},
                             {"k.cu", 4, 4, "-"},
                             {"k.cuh", 0, 1, "y"}});
  const Sources edited = edit::apply(sources, edit);
  CHECK(edited.at("k.cu") == "a = f(-x);\r\nc = d;\r\ne = f;\r\n");
  CHECK(edited.at("k.cuh") == "y = h;\n");
}

TEST_CASE("an edit that does not fit its sources is refused") {
  const auto error = [](std::vector<Replacement> replacements) {
    return testing::error_of<InputError>([&] { edit::apply(sources, edit_of(replacements)); });
  };
  CHECK_CONTAINS(error({{"k.cuh", 5, 50, ""}}), "k.cuh: edit k-1 does not fit");
  CHECK_CONTAINS(error({{"k.cu", 0, 3, ""}, {"k.cu", 2, 4, ""}}), "does not fit");
  CHECK_CONTAINS(error({{"other.cu", 0, 0, ""}}), "other.cu, which is not among the sources");
}

TEST_CASE("a diff shows runs of changed lines without carriage returns, and added flags") {
  Edit edit = edit_of({{"k.cu", 4, 5, "x"}, {"k.cu", 12, 13, "y"}});
  edit.flags = {"-fmad=false"};
  CHECK(diff(sources, edit) ==
        "-a = b;\n-c = d;\n+a = x;\n+c = y;\n+// compiled with -fmad=false\n");
}

TEST_CASE("an edit survives JSON") {
  Edit edit = edit_of({{"k.cu", 4, 5, "x"}});
  edit.begin = {1, 5};
  edit.end = {1, 6};
  edit.suppressed = "known";
  const Edit read = edit_from_json(json::parse(to_json(edit).dump(), "edit.json"));
  CHECK(read.role == Role::mutant);
  CHECK(read.end.column == 6);
  CHECK(read.suppressed == "known");
  CHECK(edit::apply(sources, read) == edit::apply(sources, edit));
}

}  // namespace
}  // namespace numoracle::edit
