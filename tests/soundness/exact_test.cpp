// The rules that charge nothing, or little, on special inputs: that they fire, that they catch what
// the general rules miss, and that no legal execution leaves them.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "executor.hpp"
#include "inputs/inputs.hpp"
#include "reference/reference.hpp"
#include "testing.hpp"
#include "trial.hpp"

namespace numoracle::soundness {
namespace {

using Samples = std::vector<double>;

Trial drawn_trial(const std::string& name, const std::string& group,
                  const reference::Bindings& bindings) {
  const auto reference = name.starts_with("std:") ? reference::Reference::load(name)
                                                  : reference::Reference::parse(name, "test.ref");
  const ir::Program program = reference.bind(bindings);
  return {reference.text(), program,
          inputs::make(program, bindings, {group, group}, {{}, reference}, 1)};
}

oracle::Power power_of(const Trial& trial) {
  return oracle::prepare(trial.program, trial.inputs, trial.options).power;
}

Verdict verdict_on(const Trial& trial, const Samples& y) {
  const ir::Port& port = trial.program.outputs.front();
  return oracle::prepare(trial.program, trial.inputs, trial.options)
      .judge({{port.name, Tensor::from_values(port.format, port.shape, y)}});
}

Trial row_trial(const std::string& result, const Samples& x, Format format = Format::f32) {
  return Trial::of(fmt::format("input x: {}[{}]\nmath fast\noutput y: f32[1] = {}", name_of(format),
                               x.size(), result),
                   {{"x", Tensor::from_values(format, {std::ssize(x)}, x)}});
}

TEST_CASE("on integers a matrix product has one value at any length") {
  const auto [name, format, tf32] = GENERATE(table<std::string, Format, double>({
      {"std:gemm", Format::bf16, 0},
      {"std:gemm", Format::f16, 0},
      {"std:gemm", Format::f32, 0},
      {"std:gemm", Format::f32, 1},
      {"std:linear", Format::f32, 0},
      {"std:linear", Format::f16, 0},
      {"std:gemm_fp8_block", Format::f32, 0},
      {"input x: e4m3[M, K]\ninput w: e4m3[K, N]\ninput scale: f32[1]\n"
       "output y: T[M, N] = matmul(x, w, unit=tensor_core) * scale",
       Format::f32, 0},
      {"input x: T[M, K]\ninput w: T[K, N]\ninput b: T[N]\noutput y: T[M, N] = relu(x @ w + b)",
       Format::f32, 0},
  }));
  for (const std::int64_t length : {128, 16384}) {
    INFO(name << " " << name_of(format) << " " << length);
    const Trial trial = drawn_trial(name, "integers",
                                    {.types = {{"T", format}},
                                     .dimensions = {{"M", 2}, {"N", 3}, {"K", length}},
                                     .scalars = {{"allow_tf32", tf32}}});
    CHECK(check_sound(trial, length > 128 ? 1 : 20).power.single_valued == 6);
  }
}

TEST_CASE("legal products stay in their regions on either side of being exact") {
  Random random(1);
  std::int64_t exact = 0;
  constexpr std::int64_t trials = 400;
  for (std::int64_t round = 0; round < trials; ++round) {
    const Format format =
        random.pick({Format::f32, Format::f16, Format::bf16, Format::e4m3, Format::e5m2});
    const bool narrow = format == Format::f16 && random.chance(0.3);
    const std::int64_t length = random.pick({2, 5, 33});
    // The operands share about as many bits as the sum has, and may reach down to subnormals.
    const int bits = narrow ? 11 : (info(format).bytes == 1 ? 14 : 24);
    const auto values = [&](Format of, std::int64_t count, int spread) {
      const double least = random.pick({1.0, 1.0, smallest_normal(of), smallest_subnormal(of)});
      Samples result(count);
      for (double& value : result) {
        const auto whole = static_cast<double>(random.between(-1, 3));
        value = std::ldexp(whole * least, static_cast<int>(random.between(0, spread)));
      }
      return result;
    };
    const int spread = bits / 2 - static_cast<int>(random.between(0, 3));
    const Trial trial = Trial::of(
        fmt::format("input a: {0}[1, {1}]\ninput b: {0}[{1}, 1]\ninput c: f32[1, 1]\nmath {2}\n"
                    "output y: f32[1, 1] = matmul(a, b, acc={3}, unit={4}{5})",
                    name_of(format), length, random.pick({"fast", "precise"}),
                    narrow ? "f16" : "f32", random.pick({"scalar", "tensor_core", "tensor_core"}),
                    random.pick({"", "", ", init=c"})),
        {{"a", Tensor::from_values(format, {1, length}, values(format, length, spread))},
         {"b", Tensor::from_values(format, {length, 1}, values(format, length, spread))},
         {"c", Tensor::from_values(Format::f32, {1, 1}, values(Format::f32, 1, bits))}});
    exact += check_sound(trial, 20, round).power.single_valued;
  }
  CHECK(exact > trials / 8);
  CHECK(exact < trials * 7 / 8);
}

TEST_CASE("a product is not exact if a kernel may fold in a scale or a bias that rounds") {
  const Samples x{3, 5, -7, 9, 2, -11};
  const std::string product = "matmul(x[None, :3], x[3:, None])[0]";
  const float tenth = 0.1F;
  const float scaled_first = 3 * tenth * 9 + 5 * tenth * 2 + -7 * tenth * -11;
  CHECK(verdict_on(row_trial(product + " * 0.1", x), {scaled_first}) == Verdict::accepted);
  const Samples cancelling{300, 1, -300, 300, 1, 300};
  const float bias_first = tenth + 90000 + 1 - 90000;
  CHECK(verdict_on(row_trial(product + " + 0.1", cancelling), {bias_first}) == Verdict::accepted);
  for (const char* epilogue : {" * 0.25 + 3", " / 8", " * 2 - 0.5"}) {
    CHECK(power_of(row_trial(product + epilogue, cancelling)).single_valued == 1);
  }
}

TEST_CASE("the total of a flat softmax is a count") {
  Samples x(50000, 0);
  std::fill_n(x.begin() + 100, 10000, -HUGE_VAL);
  const Trial softmax = row_trial("softmax(x)[:1]", x);
  CHECK(verdict_on(softmax, {1.0 / 40000}) == Verdict::accepted);
  CHECK(verdict_on(softmax, {std::exp(-std::log(40000.0F))}) == Verdict::accepted);
  CHECK(verdict_on(softmax, {1.0 / 39999}) == Verdict::rejected);
  CHECK(verdict_on(softmax, {1.0 / 40001}) == Verdict::rejected);
  CHECK(verdict_on(row_trial("logsumexp(x)", x), {std::log(39999.0)}) == Verdict::rejected);
  check_sound(softmax, 4);
}

TEST_CASE("the variance of a row that repeats one short number does not grow with its length") {
  const Samples x(60000, 3);
  const Trial variance = row_trial("var(x)", x);
  CHECK(verdict_on(variance, {0}) == Verdict::accepted);
  CHECK(verdict_on(variance, {1e-8}) == Verdict::rejected);
  const Trial mean = row_trial("mean(x) + var(x)", x);
  CHECK(verdict_on(mean, {3 * (59999.0 / 60000)}) == Verdict::rejected);
  check_sound(mean, 4);
}

TEST_CASE("a long softmax is charged only for the rescales that raise its maximum") {
  const Trial trial =
      drawn_trial("std:softmax", "normal",
                  {.types = {{"T", Format::bf16}}, .dimensions = {{"M", 1}, {"N", 152064}}});
  CHECK(power_of(trial).median_width <= 4);

  // Where every element is a new maximum, every rescale errs.
  Samples rising(100000);
  for (std::size_t i = 0; i < rising.size(); ++i) {
    rising[i] = 20 + static_cast<double>(i) * 0x1p-19;
  }
  check_sound(row_trial("logsumexp(x)", rising), 6);
}

TEST_CASE("an undeclared contracted rescale stays admitted in a thread's part of a long row") {
  constexpr float to_base_2 = std::numbers::log2e_v<float>;
  const auto weight = [](float x, float peak) {
    return std::exp2(std::fma(x, to_base_2, -(peak * to_base_2)));
  };
  // One of 16 threads meets the peak first, and then rescales it in every step.
  Samples x(65536, 0);
  x[0] = 57;
  float total = weight(57, 57);
  for (std::size_t i = 1; i < x.size() / 16; ++i) {
    total = total * weight(57, 57) + weight(0, 57);
  }
  REQUIRE(std::abs(total - 1) > 0x1p-24 * static_cast<double>(x.size()));
  CHECK(verdict_on(row_trial("softmax(x)[:1]", x), {weight(57, 57) / total}) == Verdict::accepted);
}

TEST_CASE("a needle shows one lost key among thousands") {
  const Trial trial = drawn_trial(
      "std:attention", "needle",
      {.types = {{"T", Format::bf16}},
       .dimensions = {{"B", 1}, {"H", 1}, {"G", 1}, {"M", 1}, {"S", 4096}, {"D", 4}, {"E", 4}}});
  Tensors without_last = trial.inputs;
  Samples v = trial.inputs.at("v").values();
  std::fill(v.end() - 4, v.end(), 0);
  without_last["v"] = Tensor::from_values(Format::bf16, {1, 1, 4096, 4}, v);
  const Tensors lost = execute(trial.program, without_last, *trial.options.profile, 1);
  CHECK(oracle::prepare(trial.program, trial.inputs, {}).judge(lost) == Verdict::rejected);
  CHECK(check_sound(trial, 3).accepted == 3);
}

}  // namespace
}  // namespace numoracle::soundness
