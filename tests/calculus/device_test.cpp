// The rules compile with NVRTC, and a device computes the same bounds from them as the host.
#include <fmt/core.h>

#include <filesystem>

#include "compile/compiler.hpp"
#include "device/emulator/emulator.hpp"
#include "every_rule.hpp"
#include "numeric/rounding.hpp"
#include "oracle/arithmetic.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "testing.hpp"

namespace numoracle::calculus::test {
namespace {

constexpr const char* kernels = R"(
#include "every_rule.hpp"
using namespace numoracle::calculus::test;
extern "C" __global__ void exact(const Constants* constants, const Row* rows, Results* results) {
  apply_exact_rules(*constants, rows[threadIdx.x], results[threadIdx.x]);
}
extern "C" __global__ void library(const Constants* constants, const Row* rows, Results* results) {
  apply_library_rules(*constants, rows[threadIdx.x], results[threadIdx.x]);
})";

Constants fast_f32() {
  const oracle::Profile& profile = *oracle::default_profile();
  const auto f32 = oracle::arithmetic_of(Format::f32, ir::Math::fast, profile);
  return {f32, oracle::library_bound("log2", f32, profile), oracle::exponential_bound(f32, profile),
          grid_of({Format::bf16}), grid_of({Format::tf32})};
}

// Each kind of element comes first in one row, and second in another.
std::vector<Row> telling_rows() {
  const Interval kinds[] = {{0.3, 0.3},
                            {2, 2},
                            {-1.5, 0.25},
                            {0, 0},
                            {1e-39, 2e-39},
                            {3e38, 3.4e38},
                            {-infinity, -infinity},
                            {57344, infinity},
                            {not_a_number, not_a_number},
                            Origin{3}.lost(Loss::domain)};
  std::vector<Row> rows;
  for (const Interval x : kinds) {
    rows.push_back({{x, {1.25, 1.5}, {-7, -7}, {0.1, 0.1}}});
    rows.push_back({{{1.7, 1.7}, x, {3, 3}, {-0.5, -0.4}}});
  }
  return rows;
}

std::vector<Results> on_device(const std::string& ptx, const char* kernel, Constants constants,
                               std::vector<Row> rows) {
  std::vector<Results> results(rows.size());
  device::Job job{.buffers = {{"constants", std::as_writable_bytes(std::span(&constants, 1))},
                              {"rows", std::as_writable_bytes(std::span(rows))},
                              {"results", std::as_writable_bytes(std::span(results)), true}}};
  device::Launch launch{.entry = kernel, .block = {static_cast<std::uint32_t>(rows.size()), 1, 1}};
  for (std::size_t buffer = 0; buffer < job.buffers.size(); ++buffer) {
    launch.arguments.push_back({std::vector<std::byte>(sizeof(void*)), {{.buffer = buffer}}});
  }
  job.steps.emplace_back(launch);
  const device::Outcome outcome = device::open_emulator(90)->run(ptx, {&job, 1});
  REQUIRE((outcome.crash ? outcome.crash->message : "").empty());
  return results;
}

void check_agree(const std::string& ptx, const char* kernel,
                 void (*apply)(const Constants&, const Row&, Results&), double tolerance) {
  const std::vector<Row> rows = telling_rows();
  const std::vector<Results> found = on_device(ptx, kernel, fast_f32(), rows);
  const auto agree = [tolerance](double a, double b) {
    return are_same(a, b) || std::abs(a - b) <= tolerance * std::abs(b);
  };
  for (std::size_t row = 0; row < rows.size(); ++row) {
    Results expected;
    apply(fast_f32(), rows[row], expected);
    REQUIRE(found[row].count == expected.count);
    for (int i = 0; i < expected.count; ++i) {
      const Interval a = found[row].values[i];
      const Interval b = expected.values[i];
      INFO(fmt::format("{}, row {}, result {}: [{}, {}] on the device and [{}, {}] on the host",
                       kernel, row, i, a.lo, a.hi, b.lo, b.hi));
      CHECK((agree(a.lo, b.lo) && agree(a.hi, b.hi)));
    }
  }
}

TEST_CASE("NVRTC compiles every rule, and the emulator gets the host's bounds from them") {
  const compile::Translated compiled =
      compile::open_nvrtc(compile::toolkit())
          ->translate({.body = kernels,
                       .options = {"-std=c++20", "--fmad=false", "-arch=compute_90",
                                   "-I" + testing::source_path("lib"),
                                   "-I" + testing::source_path("tests/calculus")}});
  INFO(compiled.log);
  REQUIRE(compiled.compiled);
  check_agree(compiled.ptx, "exact", apply_exact_rules, 0);
  check_agree(compiled.ptx, "library", apply_library_rules, own_error);
}

// NVRTC is given stand-ins for some standard headers, so compiling alone would not show this.
TEST_CASE("the rules include no system header, and every one of them is tried on the device") {
  const std::string tried = read_file(testing::source_path("tests/calculus/every_rule.hpp"));
  int rules = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(testing::source_path("lib/calculus"))) {
    INFO(entry.path().string());
    const std::string text = read_file(entry.path().string());
    CHECK(text.find("#include <") == std::string::npos);
    for (const std::string& word : split(text, ' ')) {
      const std::string name = word.substr(0, word.find('('));
      // A PickingRule is tried through its aliases.
      if ((name.ends_with("Rule") || name.ends_with("_function")) && name.size() > 4 &&
          name != "PickingRule") {
        ++rules;
        CHECK_CONTAINS(tried, name);
      }
    }
  }
  CHECK(rules > 40);
}

}  // namespace
}  // namespace numoracle::calculus::test
