// Conforming kernels that plausible rules get wrong. Each gives that kernel's own result, worked
// out here in f32, and is then run by many random ones.

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "testing.hpp"
#include "trial.hpp"

namespace numoracle::soundness {
namespace {

using Values = std::vector<double>;

constexpr float u = 0x1p-24F;
constexpr float log2e = std::numbers::log2e_v<float>;
constexpr double inf = std::numeric_limits<double>::infinity();

struct Input {
  std::string name;
  Format format;
  Values values;
};

// `body` assigns `result`.
Trial known_trial(const std::vector<Input>& inputs, const std::string& body, std::size_t results) {
  std::string text;
  Tensors tensors;
  for (const auto& [name, format, values] : inputs) {
    text += fmt::format("input {}: {}[{}]\n", name, name_of(format), values.size());
    tensors[name] = Tensor::from_values(format, {std::ssize(values)}, values);
  }
  return Trial::of(fmt::format("{}{}\noutput y: f32[{}] = result", text, body, results), tensors);
}

void check_case(const std::vector<Input>& inputs, const std::string& body, const Values& result,
                Verdict expected = Verdict::accepted, std::int64_t executions = 1000) {
  const Trial trial = known_trial(inputs, body, result.size());
  const Tensors outputs{{"y", Tensor::from_values(Format::f32, {std::ssize(result)}, result)}};
  INFO(describe(trial, outputs));
  CHECK(oracle::prepare(trial.program, trial.inputs, trial.options).judge(outputs) == expected);
  check_sound(trial, executions);
}

float folded_exp(float x, float peak) {
  return std::exp2(std::fma(x, log2e, -(peak * log2e)));
}

TEST_CASE("an online softmax may fold log2(e) into an FMA") {
  const float total = folded_exp(57, 57) * std::exp2(-log2e) + folded_exp(58, 58);
  check_case({{"x", Format::f32, {57, 58}}}, "result = softmax(x)",
             {folded_exp(57, 58) / total, folded_exp(58, 58) / total});
}

TEST_CASE("the logsumexp of one element need not be that element") {
  const float log_sum = 57 + std::log(folded_exp(57, 57));
  check_case({{"x", Format::f32, {57}}}, "result = exp(x - logsumexp(x))",
             {std::exp(57 - log_sum)});
}

TEST_CASE("a sum at depth 3 can be off by 4u") {
  const float v = u * (1 + 0x1p-20F);
  const float total = ((1 + u) + u) + ((-1 - v) - v);
  REQUIRE(total == -4 * u);
  check_case({{"x", Format::f32, {1, u, u, -1, -v, -v}}}, "result = sum(x, depth=3)", {total});
}

TEST_CASE("a variance may merge the moments of two halves") {
  const float x[] = {1000.1F, 1000.2F, 999.7F, 1000.4F};
  const auto squares = [](float a, float b) { return (b - a) * (b - (a + (b - a) / 2)); };
  const float delta = (x[2] + (x[3] - x[2]) / 2) - (x[0] + (x[1] - x[0]) / 2);
  check_case({{"x", Format::f32, {x[0], x[1], x[2], x[3]}}}, "result = var(x, depth=2)",
             {(squares(x[0], x[1]) + squares(x[2], x[3]) + delta * delta) / 4});
}

TEST_CASE("a constant row of 832 stays certified under var") {
  check_case({{"x", Format::f32, Values(832, 3.3)}}, "result = rsqrt(var(x) + 1e-5)",
             {1 / std::sqrt(1e-5F)}, Verdict::accepted, 50);
}

TEST_CASE("a tensor core aligns to the exponent of a subnormal that it has not normalised") {
  check_case({{"a", Format::f16, {0x1p-24, 0x1p-24}}, {"b", Format::f16, {1, 0x1p-16}}},
             "result = matmul(a[None], b[:, None], unit=tensor_core)", {0x1p-24});
}

TEST_CASE("the lanes of a two-pass variance may each find another mean") {
  const float x[] = {1000.123F, 999.456F, 1000.789F};
  float squares = 0;
  for (int lane = 0; lane < 3; ++lane) {
    const float distance = x[lane] - (x[lane] + x[(lane + 1) % 3] + x[(lane + 2) % 3]) / 3;
    squares += distance * distance;
  }
  check_case({{"x", Format::f32, {x[0], x[1], x[2]}}}, "d = x - mean(x)\nresult = mean(d * d)",
             {squares / 3});
}

TEST_CASE("one use of a product may be contracted and another not") {
  const float x = 1.1F;
  const float w = 3.3F;
  REQUIRE(std::fma(x, w, -(x * w)) != 0);
  check_case({{"x", Format::f32, {x}}, {"w", Format::f32, {w}}}, "t = x * w\nresult = t - t",
             {std::fma(x, w, -(x * w))});
}

TEST_CASE("row scalars may be multiplied into each element, so their roundings do not cancel") {
  const float a = 1.1F;
  const float b = 1.3F;
  const float c = 0.7F;
  const float x[] = {1.0000001F, -1.0000004F};
  check_case({{"s", Format::f32, {a, b, c}}, {"x", Format::f32, {x[0], x[1]}}},
             "result = sum(s[0] * s[1] * s[2] * x)", {x[0] * a * b * c + x[1] * a * b * c});
}

TEST_CASE("the cross term of two inexact factors does not cancel") {
  const float x = (1 + 0x1.8p-24F) + 0.0F;
  const float y = (1024 + 0x1p-14F) - 1024;
  check_case({{"a", Format::f32, {0x1.8p-24}}, {"b", Format::f32, {0x1p-14}}},
             "x = 1 + a\nw = (1024 + b) - 1024\nresult = x * w - w", {x * y - y});
}

TEST_CASE("a re-associated f16 product may pass through a subnormal") {
  const double small = round_to(0.001, Format::f16);
  const double result = round_to(round_to(small * small, Format::f16) * 1000, Format::f16);
  check_case({{"x", Format::f16, {0.001, 1000, 0.001}}},
             "precision f16\nresult = x[0] * x[1] * x[2]", {result});
}

TEST_CASE("a re-associated f16 product may overflow, so it is not certified") {
  check_case({{"x", Format::f16, {300, 1.0 / 300, 300}}},
             "precision f16\nresult = x[0] * x[1] * x[2]", {inf}, Verdict::inconclusive);
}

TEST_CASE("fast math may flush the input of an RMSNorm") {
  check_case({{"x", Format::bf16, {1e-38}}}, "math fast\nresult = x * rsqrt(mean(x * x) + 1e-6)",
             {0});
}

TEST_CASE("f32 inputs may be converted before a bf16 addition") {
  check_case({{"a", Format::f32, {1 + 0x1p-10}}, {"b", Format::f32, {-1}}},
             "precision bf16\nresult = a + b", {0});
}

TEST_CASE("log_softmax keeps a masked element at minus infinity") {
  check_case({{"x", Format::f32, {-inf, 0}}}, "result = log_softmax(x)", {-inf, 0});
}

}  // namespace
}  // namespace numoracle::soundness
