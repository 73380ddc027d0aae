// The noise test rejects faults that the regions admit, and grants what a reference grants.

#include <cmath>
#include <numbers>
#include <numeric>

#include "check/check.hpp"
#include "check/evidence.hpp"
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

// Replaces each value of a tensor with change(position, value).
template <typename Change>
void rewrite(Tensor& tensor, Change change) {
  std::vector<double> values = tensor.values();
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = change(i, values[i]);
  }
  tensor = Tensor::from_values(tensor.format(), tensor.shape(), values);
}

// The kernel rounds at its casts and nowhere else.
check::Problem computed_as(check::Problem problem, const std::string& kernel) {
  problem.outputs = evaluate::run(program_of(kernel), problem.inputs, evaluate::Roundings::planned);
  return problem;
}

void check_legal_runs(const check::Problem& problem, const std::string& text, std::uint64_t runs) {
  const Judge judge = check::judge_of(problem.program, problem.inputs, problem.options, false);
  for (std::uint64_t seed = 1; seed <= runs; ++seed) {
    REQUIRE(judge(run_as(problem, text, seed).outputs) != Verdict::rejected);
  }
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

TEST_CASE("the noise test sees through every kind of operation") {
  const std::string value = GENERATE(
      as<std::string>{}, "where(h > 0, h, 0.1 * h)", "sort(h)", "cumprod(1 + h / 4096)",
      "scatter_add(h, arange(4) % 2, h)", "gather(h, argsort(h))", "where(isnan(h), 0, h)",
      "cast(h, e4m3)", "maybe(h, f16)", "conv(h[None], h[:, :, None] / 64)[0]", "h * root");
  INFO(value);
  const std::string text = factors + "precision f64\nroot = sqrt(2.0)\nprecision f32\nh = a @ b\n" +
                           "output y: f32[4, 4] = " + value + "\n";
  const check::Problem problem = problem_of(text);
  check_legal_runs(problem, text, 4);
  const json::Value noise = check::explain(problem).details.at("noise");
  CHECK(noise.at("outputs").array()[0].at("judged").integer() == 16);
  const check::NoiseEvidence evidence(problem.program, problem.inputs, *problem.options.profile,
                                      {oracle::Power{.elements = 16}});
  CHECK(evidence.resolution(0) < (value.starts_with("cast") ? 0.1 : 0.003));
}

TEST_CASE("a step on either side, or a cancellation after normalising, raises no alarm") {
  const auto [value, entry] = GENERATE(table<std::string, double>({
      {"sum(exp(4 * ceil(allow(x, e2m1))))", 0.078},
      {"sum(unit(unit(unit(unit(unit(unit(softmax(x * (arange(8) == 0))))))))[:, :1] - 1)", 9792},
      {"matmul(allow(exp(x) - exp(x), e4m3), cast(transpose(x[:1]), e4m3), init=6e-8, "
       "unit=tensor_core)",
       0.3},
  }));
  INFO(value);
  const std::string text =
      "input x: f32[4, 8]\ndef unit(v):\n    return v / shared(sum(v))\n"
      "math fast\noutput y: f32[4, 1] = " +
      value + "\n";
  check::Problem problem = problem_of(text);
  rewrite(problem.inputs.at("x"), [entry = entry](auto, double) { return entry; });
  check_legal_runs(problem, text, 100);
}

TEST_CASE("errors that all lean one way pass where the reference grants them") {
  const auto [granted, kernel] = GENERATE(table<std::string, std::string>({
      {"allow(x * 1.0019, bf16)", "x"},
      {"allow(allow(x * w, bf16) * 1.0019, bf16)", "cast(x * w, bf16)"},
      {"cast(allow(x * w, bf16) * 1.0019, bf16)", "cast(x * w, bf16)"},
      {"allow(approximate(x * w, absolute=0.01), f16)", "x * w + 0.0099 * sign(x * w)"},
  }));
  INFO(granted);
  const std::string head = "input x: bf16[1, 8192]\ninput w: f32[8192]\noutput y: f32[1, 8192] = ";
  CHECK(outcome_of(computed_as(problem_of(head + granted + "\n"), head + kernel + "\n")) ==
        "accepted");
}

TEST_CASE("each use of an optional rounding may take it or not") {
  const auto [granted, kernel] = GENERATE(table<std::string, std::string>({
      {"sum(m[:, :1] @ stack([1.0, -1.0])[None])", "(r - x)[:, :1]"},
      {"sum(m - flip(m))", "sum(r - flip(x))"},
      {"prod(softmax(m))", "prod(exp(r) / sum(exp(x)))"},
  }));
  INFO(granted);
  const std::string head =
      "input z: f32[64, 4]\nx = cast(4 + z / 64, f32)\nm = maybe(x, f16)\nr = cast(x, f16)\noutput "
      "y: f32[64, 1] = 1 + ";
  CHECK(outcome_of(computed_as(problem_of(head + granted + "\n"), head + kernel + "\n")) ==
        "accepted");
}

TEST_CASE("a product may underflow in another order, across a `maybe` too") {
  const std::string text =
      "input x: f32[4, 8]\nmath fast\noutput y: f32[4, 8] = maybe(x / x, bf16) * x\n";
  check::Problem problem = problem_of(text);
  rewrite(problem.inputs.at("x"), [](auto, double) { return 3e-21; });
  check_legal_runs(problem, text, 50);
}

TEST_CASE("a zero may have either sign at a pole") {
  const std::string head = "input x: f32[4, 8]\noutput y: f32[4, 1] = sum(x) + ";
  const check::Problem problem = problem_of(head + "cast(1 / sum(x - x), e4m3)\n");
  CHECK(outcome_of(computed_as(problem, head + "-448\n")) == "inconclusive");
}

TEST_CASE("a literal may be rounded to the working format even if it is only moved") {
  const std::string head = "input x: f16[4, 7]\nprecision f16\noutput y: f32[4, 8] = ";
  const check::Problem problem = problem_of(head + "pad(x * 3, (0, 1), value=0.1)\n");
  CHECK(outcome_of(computed_as(problem, head + "cast(pad(x * 3, (0, 1), value=0.1), f16)\n")) ==
        "accepted");
}

TEST_CASE("the drift of a contracted online softmax passes, and a fault of its size does not") {
  constexpr std::size_t length = 16384;
  check::Problem problem =
      problem_of("input x: f32[4, 16384]\nmath fast\noutput y: f32[4] = logsumexp(x)\n");
  const std::vector<double> x = problem.inputs.at("x").values();
  const auto weight = [](float logit, float peak) {
    constexpr float log2e = std::numbers::log2e_v<float>;
    return static_cast<float>(std::exp2(double{std::fma(logit, log2e, -(peak * log2e))}));
  };
  const Tensor exact = problem.outputs.at("y");
  rewrite(problem.outputs.at("y"), [&](std::size_t row, double) {
    auto peak = static_cast<float>(x[row * length]);
    float total = 0;
    for (const double value : std::span(x).subspan(row * length, length)) {
      const float next = std::max(peak, static_cast<float>(value));
      total = std::fma(total, weight(peak, next), weight(static_cast<float>(value), next));
      peak = next;
    }
    return peak + std::log(total);
  });
  CHECK(outcome_of(problem) == "accepted");
  rewrite(problem.outputs.at("y"), [&](auto row, double y) { return 2 * exact.at(row) - y; });
  CHECK(outcome_of(problem) == "noise");
}

TEST_CASE("a chain may drift over stretches of equal terms, or over the ties of a ramp") {
  check::Problem problem = problem_of("input x: f32[16, 16384]\noutput y: f32[16] = sum(x)\n");
  const bool is_ramp = GENERATE(false, true);
  const Tensor random = problem.inputs.at("x");
  rewrite(problem.inputs.at("x"), [&](std::size_t i, double) {
    const double rise = static_cast<double>(i % 16384) / 8191.5 - 1;
    return is_ramp ? round_to((15.4 + random.at(i / 16384) / 50) * rise, Conversion{Format::f16})
                   : std::abs(random.at(i / 8192));
  });
  const std::vector<double> x = problem.inputs.at("x").values();
  rewrite(problem.outputs.at("y"), [&](auto row, double) {
    return std::accumulate(x.data() + row * 16384, x.data() + (row + 1) * 16384, 0.0F,
                           [](float sum, double term) { return sum + static_cast<float>(term); });
  });
  CHECK(outcome_of(problem) == "accepted");
}

TEST_CASE("with no sum, optional roundings do not hide a truncating store or a row that leans") {
  const std::string head = "input x: f32[16, 4096]\noutput y: bf16[16, 4096] = ";
  const check::Problem problem = problem_of(head + "allow(allow(x * 3, bf16) * 0.7, bf16)\n");
  const auto outcome = [&](const std::string& kernel) {
    return outcome_of(computed_as(problem, head + kernel + "\n"));
  };
  CHECK(outcome("cast(x * 3, bf16) * 0.7") == "accepted");
  CHECK(outcome("cast(x * 2.1, bf16, round=zero)") == "noise");
  CHECK(outcome("x * where(arange(16)[:, None] == 5, 2.11, 2.1)") == "noise");
}

TEST_CASE("where regions say little, a fault outside the sample is found") {
  const std::string text = "input x: f32[2049, 1024]\noutput y: f32[2049, 1024] = allow(x, bf16)\n";
  check::Problem problem = problem_of(text);
  const OutputTest test(problem.program, 0, problem.inputs, *problem.options.profile,
                        {.elements = 2049 * 1024, .uncertified = 1});
  REQUIRE(test.coverage().sampled < test.coverage().elements);
  const NoiseScore clean = test.score(problem.outputs);
  CHECK(clean.factor() < 1);
  CHECK(clean.is_complete);
  rewrite(problem.outputs.at("y"), [](auto i, double y) { return i == 3 * 1024 + 77 ? y + 1 : y; });
  const NoiseScore faulty = test.score(problem.outputs);
  CHECK(faulty.factor() > 1);
  CHECK(faulty.worst.index == Shape{3, 77});
}

TEST_CASE("a chaotic recurrence is not accepted on the evidence of its first steps") {
  CHECK(outcome_of(problem_of("input x: f32[1, 8]\nh = sigmoid(x)\nall = h\nfor t in range(80):\n"
                              "    h = 3.9 * h * (1 - h)\n    all = concat(all, h, axis=0)\n"
                              "output y: f32[81, 8] = all\n")) == "inconclusive");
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
      {"input x: f32[4, 64]\noutput y: f32[4, 1] = (sum(x) < mean(x) * 64) * 1.5\n", "a choice"},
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
