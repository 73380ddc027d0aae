// Each rule, in a case where it decides the verdict.
#include <fmt/core.h>

#include "example.hpp"
#include "testing.hpp"

namespace numoracle::oracle::test {
namespace {

constexpr Verdict accepted = Verdict::accepted;
constexpr Verdict inconclusive = Verdict::inconclusive;
constexpr Verdict rejected = Verdict::rejected;
constexpr double inf = infinity;
constexpr double nan = not_a_number;

// A case is a reference of one input x, with outputs that it must accept and reject.
struct Case {
  const char* fact;
  const char* input_type;
  Numbers x;
  const char* body;
  std::vector<Numbers> good;
  std::vector<Numbers> bad;
};

Example example_of(const char* input_type, const Numbers& x, const char* body) {
  return Example(fmt::format("input x: {}[{}]\n{}", input_type, x.size(), body), {{"x", x}});
}

void check_cases(const std::vector<Case>& cases) {
  for (const Case& item : cases) {
    INFO(item.fact);
    const Example example = example_of(item.input_type, item.x, item.body);
    for (const Numbers& y : item.good) {
      INFO("good, from " << y[0]);
      CHECK(example.verdict_on(y) == accepted);
    }
    for (const Numbers& y : item.bad) {
      INFO("bad, from " << y[0]);
      CHECK(example.verdict_on(y) == rejected);
    }
  }
}

// clang-format off
TEST_CASE("roundings are granted where a kernel has them, and nowhere else") {
  check_cases({
      {"a sum of known numbers has its actual error", "f32", {1, 3 * u},
       "output y: f32[1] = x[:1] + x[1:]", {{1 + 4 * u}}, {{1 + 2 * u}}},
      {"an exact sum keeps a tie", "bf16", {1, 0x1p-8},
       "output y: bf16[1] = x[:1] + x[1:]", {{1}}, {{1 + 0x1p-7}}},
      {"a sum that f64 cannot hold may break a tie", "f32", {1 + 0x1p-8, 1e-30},
       "output y: bf16[1] = x[:1] + x[1:]", {{1}, {1 + 0x1p-7}}, {{1 + 0x1p-6}}},
      {"a product that the format holds keeps a tie", "bf16", {1.0625, 1.0625, 2},
       "output y: bf16[1] = x[:1] * x[1:2] * x[2:]", {{2.25}}, {{2.265625}}},
      {"dividing by a power of two is exact", "f32", {4.25, 4},
       "math fast\noutput y: e4m3[1] = x[:1] / x[1:]", {{1}}, {{1.125}}},
      {"any other division may go by a reciprocal", "f32", {3.1875, 3},
       "output y: e4m3[1] = x[:1] / x[1:]", {{1}, {1.125}}, {{1.25}}},
      {"a product may be fused or rounded", "f32", {1 + 0x1p-12},
       "output y: f32[1] = x * x - 1", {{0x1p-11}, {0x1p-11 + u}}, {{0x1p-11 + 2 * u}}},
      {"a written fma is fused", "f32", {1 + 0x1p-12},
       "output y: f32[1] = fma(x, x, -1)", {{0x1p-11 + u}}, {{0x1p-11}}},
      {"16-bit arithmetic may convert its operands first", "f32", {1 + 0x1p-10, -1},
       "precision bf16\noutput y: f32[1] = x[:1] + x[1:]", {{0}, {0x1p-10}}, {{0x1p-9}}},
      {"a cast must round", "f32", {1 + 0x1p-10},
       "output y: f32[1] = cast(x, bf16)", {{1}}, {{1 + 0x1p-10}}},
      {"an allowance may round, even after scaling", "f32", {1},
       "output y: f32[1] = allow(x, bf16)", {{1}, {1 + 0x1p-8}}, {{1 + 0x1p-7}}},
      {"a stochastic cast goes to either neighbour", "f32", {1 + 0x1p-10},
       "output y: bf16[1] = cast(x, bf16, round=stochastic)", {{1}, {1 + 0x1p-7}}, {{1 - 0x1p-8}}},
      {"a directed cast goes one way", "f32", {-1.25, 1.75},
       "output y: i8[2] = cast(x, i8, round=down)", {{-2, 1}}, {{-1, 1}, {-2, 2}}},
      {"fast math may flush a subnormal", "f32", {0x1p-130},
       "math fast\noutput y: f32[1] = x * 1024", {{0}, {0x1p-120}}, {{-0x1p-120}}},
      {"precise math may not", "f32", {0x1p-130},
       "output y: f32[1] = x * 1024", {{0x1p-120}}, {{0}}},
      {"a product may underflow in another association", "f16", {0x1p-14, 1024, 0x1p-14},
       "precision f16\noutput y: f32[1] = x[:1] * x[1:2] * x[2:]", {{0}, {0x1p-18}}, {{-0x1p-18}}},
      {"a function has its library's error", "f32", {0},
       "output y: f32[1] = exp(x)", {{1 + 4 * u}}, {{1 + 8 * u}}},
      {"a declared error is granted", "f32", {0},
       "output y: f32[1] = approximate(exp(x), relative=1e-4)", {{1.00009}}, {{1.00011}}},
      {"a sigmoid keeps its small values, unless e^-x overflows", "f32", {-20, -100},
       "output y: bf16[2] = sigmoid(x)", {{2.0611536e-9, 0}}, {{0, 0}}},
      {"an undecided condition admits both branches", "f32", {1},
       "output y: f32[1] = where(x / 3 * 3 < 1, 5, 7)", {{5}, {7}}, {{8}}},
  });
}

TEST_CASE("sums err by their order, unless they are exact") {
  check_cases({
      {"small terms may be absorbed", "f32", {1, u, u, u, u},
       "output y: f32[1] = sum(x)", {{1}, {1 + 4 * u}}, {{1 - 2 * u}}},
      {"a depth limits how many", "f32", {1, u, u, u, u, u, u, u},
       "output y: f32[1] = sum(x, depth=3)", {{1 + 6 * u}}, {{1}}},
      {"multiples of one power of two add exactly", "bf16", {20, 20.125, -19.875, 3},
       "output y: f32[1] = sum(x)", {{23.25}}, {{23.25 + 32 * u}}},
      {"a narrow accumulator loses more", "f32", {256, 1, 1},
       "output y: f32[1] = sum(x, acc=bf16)", {{256}, {258}}, {{250}}},
      {"each prefix of a running sum has its own error", "f32", {1, u, u},
       "output y: f32[3] = cumsum(x)", {{1, 1, 1}, {1, 1, 1 + 2 * u}}, {{1 + 2 * u, 1, 1}}},
      {"a constant row has a variance near zero, and never below", "f32", Numbers(832, 0.1),
       "output y: f32[1] = var(x)", {{0}, {1e-14}}, {{-1e-14}, {1e-6}}},
  });
}

TEST_CASE("a value that is not finite is allowed only where the reference has it") {
  check_cases({
      {"a mask gives exact zeros", "f32", {-inf, 0},
       "output y: f32[2] = softmax(x)", {{0, 1}}, {{1e-30, 1}, {nan, 1}}},
      {"a mask stays in log_softmax", "f32", {-inf, 0},
       "output y: f32[2] = log_softmax(x)", {{-inf, 0}}, {{-1e30, 0}, {nan, 0}}},
      {"huge logits are no excuse", "f32", {3e38, -3e38},
       "output y: f32[2] = softmax(x)", {{1, 0}}, {{nan, 0}, {0, 1}}},
      {"the lowest number is a mask too", "f32", {-0x1.fffffep127, 0},
       "output y: f32[2] = softmax(x - 3)", {{0, 1}}, {{nan, 1}, {0.5, 0.5}}},
      {"whole numbers round to even", "f32", {2.5, -3.5, 1e30},
       "output y: f32[3] = round(x)", {{2, -4, 1e30}}, {{3, -4, 1e30}, {2, -3, 1e30}}},
      {"NaN passes through", "f32", {nan, 0},
       "output y: bf16[2] = exp(x) * 2", {{nan, 2}}, {{0, 2}}},
      {"zero times infinity is NaN", "f32", {inf, 0},
       "output y: f32[1] = x[:1] * x[1:]", {{nan}}, {{0}}},
      {"the branch not taken does not matter", "f32", {0, -1},
       "output y: f32[2] = where(x > 0, x * log(x), 0)", {{0, 0}}, {{nan, 0}}},
      {"a store overflows as its format does", "f32", {1e6},
       "output y: f16[1] = x", {{inf}}, {{65504}}},
      {"an e4m3 store saturates", "f32", {1e6},
       "output y: e4m3[1] = x", {{448}}, {{nan}}},
      {"infinities go through a product of matrices", "f32", {inf, 1},
       "output y: f32[2, 1] = matmul(x[:, None], x[1:, None])", {{inf, 1}}, {{nan, 1}, {inf, 0}}},
  });
}

TEST_CASE("a choice of the largest may break ties either way") {
  check_cases({
      {"in order", "f32", {1, 5, 5, 7},
       "v, i = topk(x, 2)\noutput y: i32[2] = i", {{3, 1}, {3, 2}}, {{1, 3}, {3, 0}, {3, 3}, {3, 4}}},
      {"in any order", "f32", {1, 5, 5, 7},
       "v, i = topk(x, 2, sorted=False)\noutput y: i32[2] = i", {{1, 3}, {3, 2}}, {{1, 2}, {2, 2}}},
      {"within the error of the values", "f32", {1, 1 + 2 * u, 0},
       "v, i = topk(exp(x), 1)\noutput y: i32[1] = i", {{0}, {1}}, {{2}}},
  });
}
// clang-format on

TEST_CASE("an element that loses its certificate is neither passed nor failed") {
  const std::pair<const char*, const char*> cases[] = {
      {"x * x", "line 2 * may leave the finite range"},
      {"sqrt(-x + 2)", "line 2 sqrt may have an operand outside its domain"},
      {"1 / (x - 1e30)", "line 2 / may have an operand outside its domain"},
      {"x * 1e-30 * 1e20 * 1e-20", "line 2 * may leave the finite range"},
      {"maximum(x, where(x > 2, inf * 0, 0))", "line 2 maximum meets an infinity or a NaN"},
      {"(x - 1) * 3.4e8 + (x - 1) * 1e7", "line 2 + may leave the finite range"},
      {"sum(softmax(broadcast(0, 2, 4)) * 1e8 * (x - 1)[:, None])[:, 0]",
       "line 2 sum may leave the"},
      {"take(x, cast(x, i32))", "line 2 take may have an index out of range"},
      {"softmax(where(x > 2, -inf, x)[:, None])[:, 0]", "line 2 softmax has a row that is wholly"},
  };
  for (const auto& [formula, cause] : cases) {
    INFO(formula);
    const Example example(fmt::format("input x: f32[2]\noutput y: f32[2] = {}", formula),
                          {{"x", {1e30, 1}}});
    const double right = example.outputs().at("y").at(1);
    CHECK(example.verdict_on({nan, right}) == inconclusive);
    CHECK(example.verdict_on({nan, right + 1}) == rejected);
    CHECK_CONTAINS(example.report(example.outputs()).text, cause);
  }
}

TEST_CASE("attention may overflow before it divides, and an f64 lacks some integers") {
  const Example attention(
      "input s: f32[1, 8]\ninput v: f32[8, 1]\noutput y: f32[1, 1] = softmax(s) @ v",
      {{"v", Numbers(8, 1e38)}});
  CHECK(attention.verdict_on({inf}) == inconclusive);
  CHECK(example_of("i64", {0x1p60}, "output y: i64[1] = x").verdict_on({0x1p60}) == inconclusive);
}

TEST_CASE("a mean beside a variance may be a running one, over several axes too") {
  const auto width = [](const char* variance) {
    const Interval mean =
        Example(fmt::format("input x: f32[4, 1, 4]\noutput v: f32[1] = {}(x, (0, 2))\n"
                            "output y: f32[1] = mean(x, (0, 2))",
                            variance))
            .unrounded()
            .at(0);
    return mean.hi - mean.lo;
  };
  CHECK(width("var") > width("amax"));
}

TEST_CASE("the rounding-interval check rejects a truncating store that a symmetric bound admits") {
  Example example("input x: f32[1]\noutput y: bf16[1] = x", {{"x", {1.75 + 0.7 * 0x1p-7}}});
  CHECK(example.verdict_on({1.75}) == rejected);
  example.options.rounding_interval = false;
  CHECK(example.verdict_on({1.75}) == accepted);
  CHECK(example.verdict_on({1.75 - 0x1p-7}) == rejected);
}

TEST_CASE("two uses of one value carry the same error, unless it is a product") {
  const std::string start = "input x: f32[1]\n";
  Example once(start + "t = exp(x)\noutput y: f32[1] = t - t", {{"x", {1}}});
  CHECK(once.verdict_on({4 * u}) == rejected);
  once.options.shared_errors = false;
  CHECK(once.verdict_on({4 * u}) == accepted);

  const Example fused(start + "t = x * x\noutput y: f32[1] = t - t", {{"x", {1 + 0x1p-12}}});
  CHECK(fused.verdict_on({u}) == accepted);
}

TEST_CASE("a shared mean's error cancels in the variance") {
  const Named x{{"x", noise(64, 1, 1, 1000)}};
  const auto plan = [](const char* mean) {
    return fmt::format("input x: f32[64]\nd = x - {}\noutput y: f32[1] = mean(d * d)", mean);
  };
  Example shared(plan("shared(mean(x))"), x);
  const double variance = shared.outputs().at("y").at(0);
  CHECK(shared.verdict_on({variance}) == accepted);
  CHECK(shared.verdict_on({variance * 1.001}) == rejected);
  CHECK(Example(plan("mean(x)"), x).verdict_on({variance * 1.001}) == accepted);
  shared.options.shared_errors = false;
  CHECK(shared.verdict_on({variance * 1.001}) == accepted);
}

TEST_CASE("the joint check rejects elements that need different values of a shared one") {
  const Example example(
      "input x: f32[4096]\nr = shared(rsqrt(mean(x * x)))\noutput y: f32[4096] = x * r");
  const Numbers y = example.outputs().at("y").values();
  const auto scaled = [&](double even, double odd) {
    Numbers changed = y;
    for (std::size_t i = 0; i < y.size(); ++i) {
      changed[i] *= 1 + (i % 2 == 0 ? even : odd);
    }
    return example.outputs({{"y", changed}});
  };
  CHECK(example.verdict(scaled(5e-5, 5e-5)) == accepted);
  CHECK(example.verdict(scaled(-5e-5, -5e-5)) == accepted);
  CHECK(example.verdict(scaled(0, 1e-6)) == rejected);
  const std::string text = example.report(scaled(0, 1e-6)).text;
  CHECK_CONTAINS(text, "no one value of r (line 2)");
  CHECK_CONTAINS(text, "the same plan without `shared` admits every element");
}

TEST_CASE("the joint check ties a saved statistic to the elements that read it") {
  const Example example(
      "input x: f32[4096]\nr = shared(rsqrt(mean(x * x)))\n"
      "output saved: f32[1] = r\noutput y: f32[4096] = x * r");
  const double saved = example.outputs().at("saved").at(0);
  CHECK(example.verdict(example.outputs()) == accepted);
  CHECK(example.verdict(example.outputs({{"saved", {saved * (1 + 1e-5)}}})) == rejected);
}

double sum_in_f32(const Numbers& terms) {
  float total = 0;
  for (const double term : terms) {
    total += static_cast<float>(term);
  }
  return total;
}

TEST_CASE("statistical mode rejects an error that only the worst case explains, and says so") {
  Example example("input x: f32[4096]\noutput y: f32[1] = sum(x)");
  const Numbers unlikely{example.unrounded()[0].hi - 0.01};
  CHECK(example.verdict_on(unlikely) == accepted);
  example.options.mode = Mode::statistical;
  CHECK(example.verdict_on({sum_in_f32(example.input("x"))}) == accepted);
  CHECK(example.verdict_on(unlikely) == rejected);
  CHECK_CONTAINS(example.report(example.outputs({{"y", unlikely}})).text, "only statistical mode");
}

TEST_CASE("statistical mode does not concentrate over repeated or absorbed terms") {
  const auto tail = [](double i) { return i == 0 ? 1 : 0.9 * u * (1 + i * 1e-5); };
  for (const Numbers& x : {Numbers(4096, 0.1), generated(4096, tail)}) {
    Example example("input x: f32[4096]\noutput y: f32[1] = sum(x)", {{"x", x}});
    example.options.mode = Mode::statistical;
    CHECK(example.verdict_on({sum_in_f32(x)}) == accepted);
  }
}

double width_of_sum(const char* terms, const Named& values = {}) {
  Example example(fmt::format("input x: f32[16384]\ninput w: f32[16384]\na = allow(x, e5m2)\n"
                              "b = allow(w, e5m2)\noutput y: f32[1] = sum({}, depth=16)",
                              terms),
                  values);
  example.options.mode = Mode::statistical;
  const Interval region = example.regions()[0];
  return region.hi - region.lo;
}

TEST_CASE("a cross term of two roundings concentrates, and the square of one does not") {
  // The same numbers, so that the two sums differ only in where their errors come from.
  const Numbers values = noise(16384, 1, 0.1, 1);
  const Named both{{"x", values}, {"w", values}};
  const double squared_error = 2 * 16384 * 0x1p-6;
  CHECK(width_of_sum("a * a", both) - width_of_sum("a * b", both) > 0.5 * squared_error);
}

TEST_CASE("the roundings of equal values do not concentrate, whatever they are multiplied by") {
  CHECK(width_of_sum("a * w", {{"x", Numbers(16384, 1.1)}}) >
        4 * width_of_sum("a * w", {{"x", noise(16384, 1, 0.01, 1.1)}}));
}

TEST_CASE("tensor cores may truncate what ordinary units keep") {
  const auto plan = [](const char* type, const char* unit) {
    return fmt::format(
        "input a: {0}[1, 2]\ninput b: {0}[2, 1]\noutput y: f32[1, 1] = matmul(a, b, unit={1})",
        type, unit);
  };
  const Named fp8{{"a", {256, 0x1p-3}}, {"b", {256, 16}}};
  CHECK(Example(plan("e4m3", "tensor_core"), fp8).verdict_on({65536}) == accepted);
  CHECK(Example(plan("e4m3", "scalar"), fp8).verdict_on({65536}) == rejected);

  const Named f32{{"a", {1 + 0x3p-12, 0}}, {"b", {1, 0}}};
  CHECK(Example(plan("f32", "tensor_core"), f32).verdict_on({1}) == accepted);
  CHECK(Example(plan("f32", "scalar"), f32).verdict_on({1}) == rejected);

  const Named subnormal{{"a", {u, u}}, {"b", {1, 0x1p-16}}};
  CHECK(Example(plan("f16", "tensor_core"), subnormal).verdict_on({u}) == accepted);
  CHECK(Example(plan("f16", "scalar"), subnormal).verdict_on({u}) == rejected);
}

TEST_CASE("a contiguous order rules out the partial sums that only a shuffle reaches") {
  const Named values{{"a", generated(512, [](double k) { return std::fmod(k, 2) == 0 ? 3 : -3; })},
                     {"b", generated(512, [](double k) { return k < 2 ? 0x1p-20 : 1; })}};
  const auto verdict = [&](const char* order) {
    const std::string plan = fmt::format(
        "input a: bf16[1, 512]\ninput b: bf16[512, 1]\n"
        "output y: f32[1, 1] = matmul(a, b, unit=tensor_core, order={})",
        order);
    return Example(plan, values).verdict_on({0.01});
  };
  CHECK(verdict("any") == accepted);
  CHECK(verdict("contiguous") == rejected);
}

TEST_CASE("an integer product of matrices is exact") {
  const Example example(
      "input a: i8[1, 2]\ninput b: i8[2, 1]\n"
      "output y: i32[1, 1] = matmul(a, b,  unit=tensor_core)",
      {{"a", {127, -128}}, {"b", {127, 3}}});
  CHECK(example.verdict_on({15745}) == accepted);
  CHECK(example.verdict_on({15746}) == rejected);
}

TEST_CASE("codes are judged by the scale that the kernel stored") {
  // amax / 7 lies on a tie of bf16, so the scale may be either neighbour.
  const double low = 1;
  const double high = 1 + 0x1p-7;
  const Example example(
      "input x: f32[2]\nq, s = quantize(x, i8, block=2, scale=bf16, limit=7)\n"
      "output scale: bf16[1] = s\noutput y: i8[2] = q",
      {{"x", {7 * (1 + 0x1p-8), 3.51}}});
  const auto verdict = [&](double scale, double code) {
    return example.verdict(example.outputs({{"scale", {scale}}, {"y", {7, code}}}));
  };
  CHECK(verdict(low, 4) == accepted);
  CHECK(verdict(high, 3) == accepted);
  CHECK(verdict(low, 3) == rejected);
  CHECK(verdict(high, 4) == rejected);
  CHECK(verdict(2, 2) == rejected);
}

}  // namespace
}  // namespace numoracle::oracle::test
