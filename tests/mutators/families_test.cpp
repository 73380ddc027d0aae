// Each family has a kernel in families/, and beside it the list of its edits. To accept a new
// list, run the test with NUMORACLE_UPDATE_SNAPSHOTS=1 and read the difference.
#include <fmt/core.h>

#include <cstdlib>
#include <set>

#include "fixture.hpp"
#include "mutators/operators/operator.hpp"
#include "reference/reference.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::mutators {
namespace {

std::string listing(const Chosen& analysis) {
  std::string text;
  for (const edit::Edit& edit : analysis.edits) {
    text += fmt::format("{} {}:{} {}: {}\n", edit.id, edit.begin.line, edit.begin.column,
                        edit.operator_name, edit.description);
    for (const std::string& line : split(edit::diff(analysis.unit.sources, edit), '\n')) {
      if (line.starts_with('+')) {
        text += fmt::format("    {}\n", trim(std::string_view(line).substr(1)));
      }
    }
  }
  return text;
}

compile::AnalysisRequest request_for_family(const Family& family) {
  compile::AnalysisRequest request = request_for(fmt::format("families/{}.cu", family.name));
  request.plan = {.fast_math = family.role == edit::Role::variant,
                  .quantizes = family.name == "scale",
                  .product_chain = true,
                  .casts = {Format::bf16},
                  .free_sums = true};
  return request;
}

TEST_CASE("each family makes its listed edits, with every operator, and they all compile") {
  if (!can_read_cuda()) {
    return;
  }
  for (const Family& family : families()) {
    INFO(family.name);
    const bool of_variants = family.role == edit::Role::variant;
    const Chosen analysis =
        analysed(request_for_family(family), {.mutants = !of_variants,
                                              .variants = of_variants,
                                              .operators = {std::string(family.name)}});
    const std::string path =
        testing::source_path(fmt::format("tests/mutators/families/{}.txt", family.name));
    if (std::getenv("NUMORACLE_UPDATE_SNAPSHOTS") != nullptr) {
      write_file(path, listing(analysis));
    }
    CHECK(listing(analysis) == read_text(path));
    CHECK(analysis.warnings.empty());
    for (const Operator& entry : family.operators) {
      INFO(entry.name);
      CHECK(std::ranges::count(analysis.edits, entry.name, &edit::Edit::operator_name) > 0);
    }
    check_all_compile(analysis);
  }
}

TEST_CASE("the manual's tables hold exactly the registry's operators") {
  std::string rows;
  for (const Family& family : families()) {
    for (const Operator& entry : family.operators) {
      rows += fmt::format("| {} | `{}` | {} |\n", family.name, entry.name, entry.summary);
    }
  }
  std::string documented;
  for (const std::string& line : split(read_text(testing::source_path("docs/mutants.md")), '\n')) {
    const auto starts_row = [&](const Family& family) {
      return line.starts_with(fmt::format("| {} | `", family.name));
    };
    documented += std::ranges::any_of(families(), starts_row) ? line + '\n' : "";
  }
  CHECK(documented == rows);
}

ir::PlanFacts facts_of(const std::string& lines) {
  const auto plan = reference::Reference::parse("input x: bf16[2, 32]\n" + lines, "plan.ref");
  return plan_facts(plan.bind({}));
}

TEST_CASE("a plan's facts tell casts from stores, and all fast from some") {
  const ir::PlanFacts plain = facts_of("output y: bf16[2, 32] = exp(x) * x\n");
  CHECK(plain.casts.empty());
  CHECK_FALSE((plain.any_fast_math || plain.product_chain || plain.quantizes));

  const ir::PlanFacts mixed =
      facts_of("a = cast(x * x * x, f16)\nmath fast\noutput y: e4m3[2, 32] = exp(a)\n");
  CHECK(mixed.casts == std::vector{Format::f16});
  CHECK((mixed.any_fast_math && mixed.product_chain && mixed.quantizes));
  CHECK_FALSE(mixed.fast_math);

  const ir::PlanFacts narrow =
      facts_of("precision bf16\nmath fast\noutput y: bf16[2, 32] = x + x\n");
  CHECK(narrow.widest_precision == Format::bf16);
  CHECK(narrow.fast_math);
}

TEST_CASE("sums are free unless the reference fixes the order of some additions") {
  const auto is_free = [](const std::string& value) {
    return facts_of("output y: f32[2, 2] = " + value + "\n").free_sums;
  };
  CHECK(is_free("sum(x, depth=6) + 1"));
  CHECK(is_free("matmul(x, transpose(x))"));
  CHECK_FALSE(is_free("matmul(x, transpose(x), order=contiguous)"));
  CHECK_FALSE(is_free("x[:, :2] + x[:, 2:4] + x[:, 4:6] + sum(x)"));
  CHECK_FALSE(is_free("x[:, :2] * 2"));
}

TEST_CASE("a sum is reordered only where its order is no part of its meaning") {
  if (!can_read_cuda()) {
    return;
  }
  compile::AnalysisRequest request = request_for("files/sums.cu");
  request.plan.free_sums = true;
  const Chosen analysis = analysed(request, {.mutants = false});
  std::set<std::string> found;
  for (const edit::Edit& edit : analysis.edits) {
    if (edit.operator_name.starts_with("reverse_") || edit.operator_name == "split_sum") {
      found.insert(edit.function + " " + edit.operator_name);
    }
  }
  CHECK(found == std::set<std::string>{"strided reverse_sum", "strided split_sum",
                                       "stores split_sum", "hides_the_bound split_sum",
                                       "unrolled reverse_sum", "butterfly reverse_tree"});
}

TEST_CASE("what a plan permits is no mutant, and what it may not permit is no variant") {
  if (!can_read_cuda()) {
    return;
  }
  compile::AnalysisRequest request = request_for("families/variant.cu");
  request.plan = {.widest_precision = Format::bf16, .any_fast_math = true, .quantizes = true};
  const Chosen analysis = analysed(request);
  for (const char* name :
       {"round_bf16", "round_tf32", "fast_intrinsic", "fast_function", "fast_build", "reciprocal",
        "reassociate", "reverse_sum", "split_sum", "reverse_tree"}) {
    INFO(name);
    CHECK_FALSE(has_edit(analysis, "kernel", name));
  }
  CHECK(has_edit(analysis, "kernel", "round_f16"));  // Its range is narrower than bf16's.
  CHECK(has_edit(analysis, "kernel", "commute"));
  CHECK(std::ranges::count(analysis.permitted, "fast_intrinsic", &edit::Edit::operator_name) == 1);
  CHECK(std::ranges::count(analysis.permitted, "round_bf16", &edit::Edit::operator_name) > 0);
  CHECK(std::ranges::count(analysis.permitted, "round_f16", &edit::Edit::operator_name) == 0);
}

}  // namespace
}  // namespace numoracle::mutators
