#include "evaluate/evaluate.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "reference/reference.hpp"
#include "support/error.hpp"
#include "testing.hpp"

namespace numoracle::evaluate {
namespace {

using ir::Program;
using reference::Reference;
using Values = std::vector<double>;

constexpr double inf = std::numeric_limits<double>::infinity();

Program program_of(const Reference& reference, const Tensors& inputs) {
  std::map<std::string, reference::TensorType> types;
  for (const auto& [name, tensor] : inputs) {
    types.emplace(name, reference::TensorType{tensor.format(), tensor.shape()});
  }
  return reference.bind(reference.infer(types, {}));
}

Tensors run_text(const std::string& text, const Tensors& inputs,
                 Roundings arithmetic = Roundings::planned) {
  return run(program_of(Reference::parse(text, "test.ref"), inputs), inputs, arithmetic);
}

Tensor f32(const Shape& shape, const Values& values) {
  return Tensor::from_values(Format::f32, shape, values);
}

void check_near(const Values& actual, const Values& expected) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    INFO("element " << i << " is " << actual[i] << ", expected " << expected[i]);
    CHECK((actual[i] == expected[i] || std::abs(actual[i] - expected[i]) < 1e-6 ||
           (std::isnan(actual[i]) && std::isnan(expected[i]))));
  }
}

struct Case {
  std::string expression;
  std::string shape;
  Values expected;
};

void check_cases(const std::vector<Case>& cases) {
  const Tensors inputs{{"x", f32({2, 3}, {1, -2, 3, 4, 5, -6})},
                       {"i", Tensor::from_values(Format::i32, {2}, Values{2, 0})}};
  for (const auto& [expression, shape, expected] : cases) {
    INFO(expression);
    const std::string text = fmt::format(
        "input x: f32[M, N]\ninput i: i32[M]\noutput y: f64[{}] = {}", shape, expression);
    check_near(run_text(text, inputs).at("y").values(), expected);
  }
}

TEST_CASE("operators have Python's precedence and meaning") {
  check_cases({
      {"-2 ** 2", "", {-4}},
      {"2 ** 3 ** 2", "", {512}},
      {"2 ** -1", "", {0.5}},
      {"7 - 2 - 1 + 2 * 3 / 4", "", {5.5}},
      {"-7 // 2 + -7 % 3 * 10", "", {16}},
      {"1 if M > N or not M == 2 else 5", "", {5}},
      {"(arange(6) - 3) // 2", "6", {-2, -1, -1, 0, 0, 1}},
      {"arange(9, 0, -2) % 3", "5", {0, 1, 2, 0, 1}},
      {"where((x > 0) & ~(x >= 4) | (x == -6), x, 0)", "M, N", {1, 0, 3, 0, 0, -6}},
      {"x ** 2 + x ** 3", "M, N", {2, -4, 36, 80, 150, -180}},
      {"clamp(x, -1, 4) + relu(x)", "M, N", {2, -1, 6, 8, 9, -1}},
      {"round(x / 2) + 10 * trunc(x / 2)", "M, N", {0, -11, 12, 22, 22, -33}},
      {"sign(x - 3) + round(x * 1e30) / x / 1e30", "M, N", {0, 0, 1, 2, 2, 0}},
      {"fma(x, x[0], i[:, None])", "M, N", {3, 6, 11, 4, -10, -18}},
      {"stack(gelu(1), gelu(1, approximate=tanh), silu(1), softplus(-800), sigmoid(800))",
       "5",
       {0.8413447, 0.8411920, 0.7310586, 0, 1}},
      {"x[0]", "M, N", {1, -2, 3, 1, -2, 3}},
  });
}

TEST_CASE("padding, windows and the other rearrangements follow PyTorch") {
  check_cases({
      {"pad(x, (1, -1), value=9)", "2, 3", {9, 1, -2, 9, 4, 5}},
      {"pad(x[:, :1], (0, 0, 1, 2))", "5", {0, 1, 4, 0, 0}},
      {"pad(x[0], (2, 1), mode=reflect)", "6", {3, -2, 1, -2, 3, -2}},
      {"pad(x[0], (2, 1), mode=replicate)", "6", {1, 1, 1, -2, 3, 3}},
      {"pad(x[0], (2, 1), mode=circular)", "6", {-2, 3, 1, -2, 3, 1}},
      {"pad(x[0], (-1, 1), mode=circular)", "3", {-2, 3, -2}},
      {"window(x[0], 2, padding=1, dilation=2, fill=7)", "3, 2", {7, -2, 1, 3, -2, 7}},
      {"amax(window(x, (2, 2), stride=2, fill=-inf, ceil_mode=True))", "2", {5, 3}},
      {"sum(window(x[0], 2, stride=2, padding=1, ceil_mode=True))", "2", {1, 1}},
      {"flip(x, axis=(0, 1))", "2, 3", {-6, 5, 4, 3, -2, 1}},
      {"roll(x, -1)", "2, 3", {-2, 3, 1, 5, -6, 4}},
      {"as_strided(x, 2, 4, offset=1)", "2", {-2, -6}},
  });
}

TEST_CASE("scatters, products and sorts work along any axis") {
  check_cases({
      {"scatter(x, i[:, None], 7)", "2, 3", {1, -2, 7, 7, 5, -6}},
      {"scatter_add(x, 0 * i[:, None], x, axis=0)", "2, 3", {6, 1, 0, 4, 5, -6}},
      {"scatter_add(broadcast(0, 3), [2, 0, 2], 1)", "3", {1, 0, 2}},
      {"scatter(x, i[:, None] + 1, 7)", "2, 3", {NAN, NAN, NAN, 4, 7, -6}},
      {"cumprod(x)", "2, 3", {1, -2, -6, 4, 20, -120}},
      {"prod(x, axis=0)", "3", {4, -10, -18}},
      {"sort(x)", "2, 3", {-2, 1, 3, -6, 4, 5}},
      {"sort(x, axis=0, descending=True)", "2, 3", {4, 5, 3, 1, -2, -6}},
      {"sort([2, nan, 1])", "3", {1, 2, NAN}},
      {"argsort(x)", "2, 3", {1, 0, 2, 2, 0, 1}},
      {"argmax(x, axis=0)", "3", {1, 1, 0}},
      {"topk(x, 1, axis=0)[0]", "3", {4, 5, 3}},
  });
}

TEST_CASE("bit operators have Python's meaning and precedence, and lists are tables") {
  check_cases({
      {"i | 1 ^ 7 & 0b110 << 1 + 0", "2", {7, 5}},
      {"~i >> 1", "2", {-2, -1}},
      {"(-i - 1) & 0xE+1", "2", {13, 15}},
      {"wrap((i + 1) << 30, i32)", "2", {-0x1p30, 0x1p30}},
      {"wrap(-i, u8)", "2", {254, 0}},
      {"(x[0] > 0) ^ (x[1] > 0)", "3", {0, 1, 1}},
      {"[0.5, 1, 4][i]", "2", {4, 0.5}},
      {"x * [1, 0, 2]", "2, 3", {1, 0, 6, 4, 0, -12}},
      {"isnan([1, nan, inf]) + 2 * isinf([1, nan, -inf]) + 4 * isfinite([1, nan, inf])",
       "3",
       {4, 1, 2}},
  });
}

TEST_CASE("subscripts and shape functions move elements as NumPy does") {
  check_cases({
      {"x[:, ::-1]", "M, N", {3, -2, 1, -6, 5, 4}},
      {"x[..., ::2]", "M, 2", {1, 3, 4, -6}},
      {"x[-1, -2:100]", "2", {5, -6}},
      {"x[:, 2:1]", "M, 0", {}},
      {"transpose(x)", "N, M", {1, 4, -2, 5, 3, -6}},
      {"permute(x[None], 2, 0, 1)", "N, 1, M", {1, 4, -2, 5, 3, -6}},
      {"reshape(x, -1, 2)[:, 0]", "3", {1, 3, 5}},
      {"concat(x[:, :1], x)", "M, 4", {1, 1, -2, 3, 4, 4, 5, -6}},
      {"concat([x[1:], x[:1]], axis=0)", "M, N", {4, 5, -6, 1, -2, 3}},
      {"stack(x[0], x[1])", "N, M", {1, 4, -2, 5, 3, -6}},
      {"repeat(x[:, :2], 2, axis=0)", "4, 2", {1, -2, 1, -2, 4, 5, 4, 5}},
      {"gather(x, i)", "M", {3, 4}},
      {"gather(x, i[:, None] // 2, axis=0)", "M, N", {4, 5, -6, 1, -2, 3}},
      {"gather(x, i + 1)", "M", {NAN, 5}},
      {"x[i // 2]", "M, N", {4, 5, -6, 1, -2, 3}},
      {"take(transpose(x), i)", "2, 2", {3, -6, 1, 4}},
  });
}

TEST_CASE("reductions, scans and matmul work along any axis") {
  check_cases({
      {"sum(x)", "M", {2, 3}},
      {"mean(x, axis=0)", "N", {2.5, 1.5, -1.5}},
      {"var(x, 0)", "N", {2.25, 12.25, 20.25}},
      {"amax(x, axis=None) - amin(x)", "M", {7, 11}},
      {"sum(x, dim=-1, keepdim=True) + sum(x, keepdims=False)", "M, M", {4, 5, 5, 6}},
      {"x[0] + sum(x, axis=None, keepdims=False)", "N", {6, 3, 8}},
      {"sum(stack(x, 10 * x), axis=(-1, 0), keepdims=False)", "N", {55, 33, -33}},
      {"cumsum(stack(x, 10 * x), axis=(0, 2))[:, 0]", "M, 2", {1, 11, 15, 55}},
      {"10 * argmax(x) + argmin(x, axis=1)", "M", {21, 12}},
      {"cumsum(x)", "M, N", {1, -1, 2, 4, 9, 3}},
      {"cummax(x, axis=0)", "M, N", {1, -2, 3, 4, 5, 3}},
      {"softmax(log(abs(x)) + 1000)[0]", "N", {1.0 / 6, 2.0 / 6, 3.0 / 6}},
      {"log_softmax(stack(-inf, 0))", "2", {-inf, 0}},
      {"logsumexp(stack(-inf, -inf))", "", {-inf}},
      {"exp(logsumexp(log(abs(x))))", "M", {6, 15}},
      {"topk(x, 2)[0] + 100 * topk(x, 2)[1]", "M, 2", {203, 1, 105, 4}},
      {"matmul(x, transpose(x), init=i)", "M, M", {16, -24, -22, 77}},
      {"x[:, None] @ x[0, :, None]", "M", {14, -24}},
  });
}

TEST_CASE("helpers, branches and loops are inlined") {
  const std::string text = R"(
    input x: f32[N]
    input twice: bool = True
    def powers(v, count=2):
        result = 1
        for step in range(count):
            result *= v
        if count > 2: return result, -1
        return result, 1
    a, sign = powers(x, count=3)
    if not twice:
        a = 0
    elif N == 2:
        a = a * 2
    else:
        a = 1
    output y: f32[N] = sign * a + powers(x)[0])";
  CHECK(run_text(text, {{"x", f32({2}, {2, 3})}}).at("y").values() == Values{-12, -45});
}

TEST_CASE("each kind of arithmetic rounds where it says") {
  const std::string text =
      "input x: bf16[1]\noutput y: f32[1] = cast(x + 2 ** -9, f16) + 2 ** -30 + 2 ** -12";
  const Tensors inputs{{"x", Tensor::from_values(Format::bf16, {1}, Values{1})}};
  CHECK(run_text(text, inputs, Roundings::exact).at("y").at(0) == 1 + 0x1p-9 + 0x1p-12 + 0x1p-30);
  CHECK(run_text(text, inputs, Roundings::planned).at("y").at(0) == 1 + 0x1p-9 + 0x1p-12);
  CHECK(run_text(text, inputs, Roundings::eager).at("y").at(0) == 1);
}

TEST_CASE("exact codes use the rounded scale, and saturate without rounding") {
  const std::string text = R"(
    input x: f32[2]
    output q: e2m1[2] = quantize(x, e2m1, scale=e8m0, scale_round=down, limit=4)[0])";
  const Tensors outputs = run_text(text, {{"x", f32({2}, {15, 2.5})}}, Roundings::exact);
  CHECK(outputs.at("q").values() == Values{6, 1.25});
}

TEST_CASE("large arrays give the same values in every part") {
  const std::int64_t rows = 77;
  const std::int64_t columns = 1100;
  Values counting(rows * columns);
  std::iota(counting.begin(), counting.end(), 0);
  const Tensors outputs = run_text(R"(
    input x: f32[M, N]
    output y: f64[M, N] = x - arange(M)[:, None] * N - arange(N)
    output z: f64[M, N] = (arange(M)[:, None] == arange(M)) @ x)",
                                   {{"x", f32({rows, columns}, counting)}});
  CHECK((outputs.at("y").values() == Values(counting.size(), 0)));
  CHECK((outputs.at("z").values() == counting));
}

TEST_CASE("quantizers follow their written rule") {
  struct Rule {
    std::string arguments;
    Values codes;
    Values scales;
  };
  const std::vector<Rule> rules{
      {"i8, block=2, limit=10", {10, -2, 0, 0, 10, 1, 5, 10}, {1, 0, 0.7, 0.2}},
      {"i8, block=2, limit=10, round=away, apply=inverse",
       {10, -3, 0, 0, 10, 1, 5, 10},
       {1, 0, 0.7, 0.2}},
      {"i8, block=2, limit=10, floor=20", {5, -1, 0, 0, 4, 0, 0, 1}, {2, 2, 2, 2}},
      {"e2m1, block=2, scale=e8m0, scale_round=down, limit=4",
       {4, -1, 0, 0, 6, 1, 2, 4},
       {2, 0, 1, 0.5}},
      {"e2m1, block=2, scale=e8m0, scale_round=up", {4, -1, 0, 0, 4, 0.5, 2, 4}, {2, 0, 2, 0.5}},
      {"e2m1, block=2, scale=e4m3, tensor_scale=6", {6, -1.5, 0, 0, 6, 1, 3, 6}, {10, 0, 7, 2}},
      {"i8, block=(2, 1), limit=10", {10, -10, 0, 0, 7, 4, 10, 10}, {1, 0.25, 0.1, 0.2}},
  };
  for (const auto& [arguments, codes, scales] : rules) {
    INFO(arguments);
    const std::string text = fmt::format(R"(
      input x: f32[2, 4]
      codes, scale = quantize(x, {})
      output q: f32[2, 4] = codes
      output s: f32[4] = reshape(scale, 4))",
                                         arguments);
    const Tensors outputs = run_text(text, {{"x", f32({2, 4}, {10, -2.5, 0, 0, 7, 1, 1, 2})}});
    check_near(outputs.at("q").values(), codes);
    check_near(outputs.at("s").values(), scales);
  }
}

TEST_CASE("dequantize finds its blocks from the shapes") {
  check_cases({
      {"dequantize(concat(x, x), x[:1, :2])[1]", "6", {4, 5, -6, -8, -10, 12}},
      {"dequantize(x, x[:, :1], tensor_scale=2)", "M, N", {0.5, -1, 1.5, 8, 10, -12}},
      {"dequantize(x, 2)[0]", "N", {2, -4, 6}},
  });
}

TEST_CASE("4-bit codes pack in pairs or in halves, and unpack again") {
  const Values values{0.5, 1, -6, 3};
  const Tensors inputs{{"x", f32({1, 4}, values)}};
  for (const auto& [block, bytes] :
       {std::pair(2, Values{0x21, 0x5F}), std::pair(4, Values{0xF1, 0x52})}) {
    const std::string packing =
        fmt::format("input x: f32[M, N]\noutput q: u8[M, N // 2] = pack(x, {})", block);
    const Program program = program_of(Reference::parse(packing, "test.ref"), inputs);
    const Tensors packed = run(program, inputs, Roundings::planned);
    CHECK(packed.at("q").values() == bytes);
    CHECK(unpacked(program, program.outputs[0], packed.at("q")).values() == values);
    CHECK(run(program, inputs, Roundings::exact).at("q").values() == values);
    const std::string unpacking =
        fmt::format("input q: u8[M, N // 2]\noutput x: f32[M, N] = unpack(q, e2m1, {})", block);
    CHECK(run_text(unpacking, packed).at("x").values() == values);
  }
}

TEST_CASE("a missing or misshapen input is refused") {
  const Program program =
      Reference::parse("input x: f32[2]\noutput y: f32[2] = x", "t.ref").bind({});
  const auto error = [&](const Tensors& inputs) {
    return testing::error_of<InputError>([&] { run(program, inputs, Roundings::exact); });
  };
  CHECK_CONTAINS(error({}), "'x' is missing");
  CHECK_CONTAINS(error({{"x", f32({1}, {1})}}), "has the shape [1]");
}

}  // namespace
}  // namespace numoracle::evaluate
