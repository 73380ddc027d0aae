// The noise test rejects faults that the regions admit, and grants what a reference grants.

#include <cmath>

#include "check/check.hpp"
#include "evaluate/evaluate.hpp"
#include "executor.hpp"
#include "inputs/inputs.hpp"
#include "reference/reference.hpp"
#include "testing.hpp"

namespace numoracle::noise {
namespace {

ir::Program program_of(const std::string& text) {
  return reference::Reference::parse(text, "noise.ref").bind({});
}

// The outputs are the exact ones, rounded where the reference says.
check::Problem problem_of(const std::string& text) {
  const auto reference = reference::Reference::parse(text, "noise.ref");
  check::Problem problem{.program = reference.bind({})};
  problem.inputs =
      inputs::make(problem.program, {}, inputs::default_groups()[0], {{}, reference}, 1);
  problem.outputs = evaluate::run(problem.program, problem.inputs, evaluate::Roundings::planned);
  return problem;
}

check::Problem run_as(check::Problem problem, const std::string& kernel, std::uint64_t seed = 1) {
  problem.outputs = soundness::execute(program_of(kernel), problem.inputs, *problem.options.profile,
                                       seed, soundness::Fault::none, soundness::Conduct::blind);
  return problem;
}

check::Problem scaled_by(check::Problem problem, double factor) {
  const Tensor exact =
      evaluate::run(problem.program, problem.inputs, evaluate::Roundings::exact).at("y");
  std::vector<double> values = exact.values();
  std::ranges::for_each(values, [&](double& x) { x *= factor; });
  problem.outputs["y"] = Tensor::from_values(problem.outputs["y"].format(), exact.shape(), values);
  return problem;
}

// Gives the verdict, or for a rejection what it was rejected by.
std::string outcome_of(const check::Problem& problem) {
  const json::Value details = check::explain(problem).details;
  const json::Value* by = details.find("rejected_by");
  return (by != nullptr ? *by : details.at("verdict")).string();
}

const std::string factors = "input a: f16[4, 2048]\ninput b: f16[2048, 4]\n";

TEST_CASE("what a reference grants passes, and is rejected by noise where it is not granted") {
  const auto [plain, granted] = GENERATE(table<std::string, std::string>({
      {"matmul(a, b, acc=f32)", "matmul(allow(a * 1.37, bf16), b) / 1.37"},
      {"a @ b", "approximate(a @ b, relative=0.001)"},
      {"a @ b", "cast(a @ b, f16, round=stochastic)"},
  }));
  INFO(granted);
  const std::string kernel = factors + "output y: f32[4, 4] = " + granted + "\n";
  const check::Problem strict = problem_of(factors + "output y: f32[4, 4] = " + plain + "\n");
  bool is_caught = false;
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    CHECK(outcome_of(run_as(problem_of(kernel), kernel, seed)) == "accepted");
    is_caught = is_caught || outcome_of(run_as(strict, kernel, seed)) != "accepted";
  }
  CHECK(is_caught);
}

TEST_CASE("the noise test serves where intervals say little") {
  const auto [text, error] = GENERATE(table<std::string, double>({
      {factors + "output y: f32[4, 4] = a @ b\n", 1e-4},
      {factors + "output y: f16[4, 4] = matmul(a, b, acc=f16)\n", 0.25},
      {factors +
           "input c: f16[4, 256]\ninput d: f16[256, 4]\noutput y: f32[4, 4] = a @ b @ c @ d\n",
       1e-3},
      {"input k: f32[96, 8]\ninput v: f32[96]\ns = 0\nfor t in range(96):\n"
       "    u = k[t] * rsqrt(sum(k[t] * k[t]))\n    s = s + u * ((v[t] - sum(s * u)) * 0.5)\n"
       "output y: f32[8] = s\n",
       1e-3},
  }));
  INFO(text);
  check::Problem problem = problem_of(text);
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    CHECK(outcome_of(run_as(problem, text, seed)) == "accepted");
  }
  CHECK(outcome_of(scaled_by(problem, 1 + error)) == "noise");
  problem.regions_only = true;
  CHECK(check::explain(scaled_by(problem, 1 + error)).verdict != Verdict::rejected);
}

TEST_CASE("the resolution is the error of scale at which rejections start") {
  check::Problem problem = problem_of(factors + "output y: f32[4, 4] = a @ b\n");
  problem.regions_only = GENERATE(false, true);
  const double resolution = check::explain(problem).details.at("resolution").number();
  for (const double sign : {1.0, -1.0}) {
    CHECK(check::explain(scaled_by(problem, 1 + sign * 1.01 * resolution)).verdict ==
          Verdict::rejected);
    CHECK(outcome_of(scaled_by(problem, 1 + sign * resolution / 2)) == "accepted");
  }
}

TEST_CASE("the noise test abstains where it has no footing, and says why") {
  const auto [text, reason] = GENERATE(table<std::string, std::string>({
      {"input x: f32[4, 64]\noutput y: f32[4, 1] = amax(x)\n", "every region holds one value"},
      {"input x: f32[4, 64]\noutput y: f32[4, 64] = exp(x)\n", "with no sum"},
      {"input x: f64[4, 64]\nprecision f64\noutput y: f64[4, 1] = sum(x)\n", "f64"},
      {"input x: f32[4, 64]\nv, i = topk(softmax(x), 2)\noutput y: f32[4, 2] = v\n", "a choice"},
      {"input x: f32[4, 64]\noutput y: f32[4, 1] = where(sum(x) < mean(x) * 64, 1, 2)\n",
       "a choice"},
  }));
  const oracle::Explanation result = check::explain(problem_of(text));
  CHECK(result.verdict == Verdict::accepted);
  CHECK_CONTAINS(result.details.at("noise").at("outputs").array()[0].at("abstains").string(),
                 reason);
}

TEST_CASE("a pass is inconclusive if wrong zeros would pass too") {
  const std::string head = "input x: f32[4, 64]\noutput y: f32[4, 1] = ";
  check::Problem problem = problem_of(head + "approximate(sum(x), absolute=1000)\n");
  CHECK(outcome_of(problem) == "inconclusive");
  problem.regions_only = true;
  CHECK(outcome_of(problem) == "accepted");
  CHECK(outcome_of(problem_of(head + "sum(x) - mean(x) * 64\n")) == "accepted");
}

TEST_CASE("a sum that may overflow stays inconclusive") {
  CHECK(outcome_of(problem_of("input x: f16[4, 256]\n"
                              "output y: f32[4, 1] = sum(x * 1024, acc=f16)\n")) == "inconclusive");
}

TEST_CASE("a report says when assert_close would fail an accepted output") {
  const check::Problem problem = problem_of(factors + "output y: f32[4, 4] = allow(a @ b, bf16)\n");
  CHECK(check::judge(problem).details.find("compare") == nullptr);
  const oracle::Explanation result =
      check::judge(run_as(problem, factors + "output y: f32[4, 4] = cast(a @ b, bf16)\n"));
  CHECK(result.verdict == Verdict::accepted);
  CHECK_CONTAINS(result.text, "assert_close would fail this output\n");
}

}  // namespace
}  // namespace numoracle::noise
