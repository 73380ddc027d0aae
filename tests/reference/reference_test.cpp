#include "reference/reference.hpp"

#include <algorithm>

#include "ir/plan_facts.hpp"
#include "ir/rewrite.hpp"
#include "support/error.hpp"
#include "support/text.hpp"
#include "testing.hpp"

namespace numoracle::reference {
namespace {

const Bindings usual{.types = {{"T", Format::bf16}}, .dimensions = {{"M", 4}, {"N", 64}}};

// The body starts on line 3.
ir::Program program_of(const std::string& body) {
  return Reference::parse("input x: T[M, N]\ninput w: T[N]\n" + body, "test.ref").bind(usual);
}

std::string error_of(const std::string& body) {
  return testing::error_of<InputError>([&] { program_of(body); });
}

// The operations after the two inputs.
std::string operations_of(const ir::Program& program) {
  std::vector<std::string> names;
  for (std::size_t id = 2; id < program.nodes.size(); ++id) {
    names.emplace_back(name_of(program.nodes[id]));
  }
  return join(names, " ");
}

const ir::Node& find(const ir::Program& program, ir::Op op) {
  const auto node = std::ranges::find(program.nodes, op, &ir::Node::op);
  REQUIRE(node != program.nodes.end());
  return *node;
}

std::string repeated(const std::string& text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) {
    result += text;
  }
  return result;
}

using Table = std::vector<std::pair<std::string, std::string>>;

TEST_CASE("sugar lowers to primitives, and real arithmetic stays as written") {
  for (const auto& [expression, operations] : Table{
           {"x ** 2", "* cast"},
           {"x * (N // 2 + 1)", "constant * cast"},
           {"x * (1 / sqrt(N))", "constant sqrt constant / * cast"},
           {"x + -0.5", "constant + cast"},
           {"silu(x)", "sigmoid * cast"},
           {"clamp(x, max=w)", "minimum cast"},
           {"x[:, :][None][0]", "cast"},
           {"x[:, ::-1]", "view cast"},
           {"cast(x * w, T, round=zero)", "* cast"},
           {"x if N > 1 else exp(x)", "cast"},
       }) {
    CHECK(operations_of(program_of("unused = log(x)\noutput y: T[M, N] = " + expression)) ==
          operations);
  }
}

TEST_CASE("the name of a function or a constant stays free for a reference's own use") {
  const Reference reference = Reference::parse(R"(
      input window: f32[nan]
      input conv: f32[nan]
      def pad(sort, reflect=2): return sort * reflect
      maybe = pad(window)
      e4m3fnuz = flip(conv)
      output scatter: f32[nan] = maybe + e4m3fnuz)",
                                               "test.ref");
  CHECK(operations_of(reference.bind({.dimensions = {{"nan", 3}}})) == "constant * view + cast");
}

TEST_CASE("a node takes its place, name and precision from its own line") {
  const ir::Program program = program_of(R"(def root(v):
    precision f64
    return sqrt(v)
precision T
math fast
up = sum(root(x) * 3, axis=0, acc=f32, depth=N // 8)
output y: T[N] = cast(up, T, round=up))");
  const ir::Node& root = find(program, ir::Op::function);
  CHECK(root.where.line == 5);
  CHECK(root.where.column == 12);
  CHECK(root.precision == Format::f64);
  CHECK(root.math == ir::Math::fast);
  CHECK(find(program, ir::Op::constant).precision == Format::bf16);
  const ir::Node& sum = find(program, ir::Op::sum);
  CHECK(sum.name == "up");
  CHECK(sum.shape == Shape{1, 64});
  CHECK(sum.precision == Format::bf16);
  CHECK(sum.accumulation().format == Format::f32);
  CHECK(sum.accumulation().depth == 8);
  CHECK(program.nodes[program.outputs[0].node].conversion().rounding == Rounding::up);
}

TEST_CASE("codes read the stored scale if an output holds it, and otherwise a shared one") {
  const std::string codes = "q, s = quantize(x, e4m3, block=32)\noutput codes: e4m3[M, N] = q\n";
  const ir::Program both = program_of(codes + "output scales: f32[M, 2] = s");
  CHECK(find(both, ir::Op::stored).as<ir::PortIndex>().index == 1);
  const ir::Program alone = program_of(codes);
  CHECK(alone.nodes[find(alone, ir::Op::shared).operands[0]].op == ir::Op::cast);

  const ir::Program unrounded = program_of(
      "q, s = quantize(x, i8, scale=f16, apply=unrounded)\n"
      "output scales: f16[M] = s\noutput codes: i8[M, N] = q");
  CHECK(unrounded.nodes[find(unrounded, ir::Op::stored).operands[0]].op == ir::Op::divide);
}

TEST_CASE("every accumulator counts toward the widest precision that a reference asks for") {
  for (const std::string function : {"sum", "cumsum", "softmax", "log_softmax", "logsumexp"}) {
    const ir::Program program =
        program_of("precision T\noutput y: T[M, N] = " + function + "(x, acc=f32)");
    CHECK(ir::plan_facts(program).widest_precision == Format::f32);
  }
  const ir::Program exact = program_of("precision T\noutput y: T[M, N] = x * amax(x, acc=f32)");
  CHECK(ir::plan_facts(exact).widest_precision == Format::bf16);
}

TEST_CASE("accuracy_only relaxes written casts and no others") {
  const ir::Program program =
      accuracy_only(program_of("q, s = quantize(cast(x * w, T), e4m3, scale=e8m0)\n"
                               "output y: T[M, N] = dequantize(q, s) + cast(x, i32)"));
  CHECK(std::ranges::count(program.nodes, ir::Op::allow, &ir::Node::op) == 1);
  CHECK(std::ranges::count(program.nodes, ir::Op::cast, &ir::Node::op) == 4);
}

TEST_CASE("an error shows its place, its line and a caret") {
  CHECK(error_of("output y: T[M, N] =\tx * rsqr(w)  # é") ==
        "test.ref:3:25: unknown function 'rsqr'; did you mean 'rsqrt'?\n"
        "  output y: T[M, N] =\tx * rsqr(w)  # é\n"
        "                     \t    ^");
}

TEST_CASE("a bad expression is refused with its cause") {
  for (const auto& [expression, message] : Table{
           {"x +", "3:24: expected a value, but found the end of the line"},
           {"(x", "3:21: this '(' is never closed"},
           {"x)", "expected an operator"},
           {"max(x, -1)", "write amax(x, axis=-1) or maximum(x, -1)"},
           {"sum(x, axis=(-1, -1))", "an axis is named twice"},
           {"pow(x, 2)", "write x ** y"},
           {"x ^ 2", "a power is written"},
           {"x.T", "only plain functions"},
           {"x × 2", "plain ASCII"},
           {"1.0f", "'1.0f' is not a number"},
           {"1e999", "outside the range"},
           {"x < w & x", "put each comparison in brackets"},
           {"(x < w) & arange(N) != 0", "put each comparison in brackets"},
           {"x ^ 2", "a power is written x ** 2"},
           {"x >> 1", "takes integers"},
           {"arange(N) << 64", "by 0 to 63 bits"},
           {"0xFG", "is not a whole number"},
           {"x * ([1, 2] * 2)", "found 2 values"},
           {"maybe(x, i8)", "maybe takes a floating-point format"},
           {"conv(x, w)", "x must be [batch, channels"},
           {"conv(x[None], x[None], groups=2)", "do not fall into 2 groups"},
           {"conv(x[None], x[:, None])", "takes 1 channels"},
           {"conv(x[None], x[None], w)", "the bias must be [1]"},
           {"conv(x[None], x[None], dilation=2)", "spans 127 does not fit axis 2"},
           {"conv(x[None], x[None], stride=(1, 1))", "one for each of 1 axes"},
           {"conv_transpose(x[None], x[:, None], padding=64)", "would have no elements"},
           {"conv_weight_gradient(x[None], x[None], 3)", "would be [1, 4, 62]"},
           {"window(x, 2, stride=0)", "must be from 1 to"},
           {"pad(x, (1, 2, 3))", "a pair (before, after)"},
           {"pad(x, (64, 0), reflect)", "needs 65 elements"},
           {"as_strided(x, 3, 128)", "reads elements 0 to 256"},
           {"scatter(x, arange(3)[:, None], 1)", "do not fit [4, 64] off axis 1"},
           {"scatter(x, x, x)", "indices must be integers"},
           {"cumprod(x, acc=f32)", "no argument 'acc'"},
           {"0 < x < 1", "do not chain"},
           {"x if M > 0 else xx", "3:37: unknown name 'xx'"},
           {"x if x > 0 else w", "on tensors use where"},
           {"where(x, x, w)", "must be a truth value"},
           {"x + w[:3]", "3:23: the shapes [4, 64] and [3] do not broadcast"},
           {"x[:, :2]", "declared with the shape [4, 64], but its value has [4, 2]"},
           {"x[4]", "index 4 is outside an axis of 4"},
           {"x[0, 0, 0]", "3 indices"},
           {"x[::0]", "a step cannot be 0"},
           {"x[:N / 3]", "expected an integer"},
           {"x[:, arange(2)]", "use take or gather"},
           {"max(x, axis=-1, keepdims=True)", "amin and amax"},
           {"argmax(x, axis=None)", "along one axis"},
           {"sum(x, axis=0, dim=0)", "given twice"},
           {"take(x, w)", "indices must be integers"},
           {"sum(x, axis=2)", "no axis 2"},
           {"sum(x, dept=2)", "did you mean 'depth'?"},
           {"sum(x, depth=0)", "at least 1"},
           {"sum(x, 0, axis=0)", "given twice"},
           {"sum(x, acc=i8)", "expected f64, f32"},
           {"cast(x)", "needs its argument 'format'"},
           {"cast(x, bf61)", "did you mean 'bf16'?"},
           {"cast(x, T, round=zer)", "did you mean 'zero'?"},
           {"exp(x, w)", "too many arguments"},
           {"exp(T)", "found the format bf16"},
           {"max(x)", "amin and amax"},
           {"x @ x", "inner extents 64 and 4"},
           {"reshape(x, 3, -1)", "cannot reshape [4, 64] to [3, -1]"},
           {"concat(x, w)", "cannot join"},
           {"permute(x, 0, 0)", "each of the 2 axes once"},
           {"N // 0", "division by zero"},
           {"x // 2", "take integers"},
           {"quantize(x, e4m3)", "found 2 values"},
           {"quantize(x, e4m3, block=48)", "blocks of 48 do not divide an axis of 64"},
           {"dequantize(x, w[:5])", "do not divide codes"},
           {"pack(x)", "stored as u8"},
           {"stored(w) * x", "no output stores this value"},
           {"topk(x, 65)", "largest 65 of 64"},
           {"approximate(x, relative=-1)", "'relative' must be"},
       }) {
    CHECK_CONTAINS(error_of("output y: T[M, N] = " + expression), message);
  }
}

TEST_CASE("a bad statement is refused with its cause") {
  for (const auto& [statement, message] : Table{
           {"inptu z: T[M]", "did you mean 'input'?"},
           {"input x: T[M]", "declared twice"},
           {"input z: float61[M]", "unknown format"},
           {"input z: T[M] = x", "is a plain number"},
           {"input z: T[K]", "the dimension K has no value"},
           {"input z: U[M]", "the type U has no format"},
           {"input z: T[w]", "'w' is not one"},
           {"input z: M[N]", "both a type and a value"},
           {"input eps: f32", "no value and no default"},
           {"input count: i32 = 0.5", "cannot hold 0.5"},
           {"input big: f16 = 1e6", "cannot hold"},
           {"N = 3", "part of a declared shape"},
           {"math quick", "unknown kind of math"},
           {"precision e4m3", "expected f64"},
           {"a = b\nb = 1", "'b' has no value yet"},
           {"a, b = x", "2 names are assigned, but this gives 1"},
           {"  a = 1", "found an indented line"},
           {"if M:\n\ta = 1\n        b = 1", "matches no enclosing block"},
           {"if M:\n  input z: f32", "cannot be declared in a block"},
           {"return x", "outside a helper"},
           {"def f(a):\n  return g", "unknown name 'g'"},
           {"def f(a):\n  return f(a)\nb = f(x)", "calls itself"},
           {"def f(a):\n  b = a\nb = f(x)", "without a return"},
           {"def f(a):\n  return a + w[:2]\nb = f(x)", "in 'f', called from line 5"},
       }) {
    CHECK_CONTAINS(error_of(statement + "\noutput y: T[M, N] = x"), message);
  }
  CHECK_CONTAINS(error_of(""), "needs an output");
}

TEST_CASE("whatever passes a limit is refused") {
  std::string doubling = "def f0(a): return a\n";
  std::string chain = doubling;
  for (int i = 1; i < 400; ++i) {
    doubling += i < 50 ? fmt::format("def f{}(a): return f{}(f{}(a))\n", i, i - 1, i - 1) : "";
    chain += fmt::format("def f{}(a): return f{}(a)\n", i, i - 1);
  }
  for (const auto& [statement, message] : Table{
           {std::string(17 << 20, '#'), "limit of 16,777,216 bytes"},
           {repeated("a", 200) + " = 1", "limit of 128 characters"},
           {"a = " + repeated("(", 5000) + "x" + repeated(")", 5000), "limit of 64 levels"},
           {"a = " + repeated("-", 5000) + "x", "limit of 64 levels"},
           {"a = x" + repeated(" ** x", 5000), "limit of 64 levels"},
           {"a = x" + repeated(" + x", 5000), "limit of 256 operations"},
           {"a = x" + repeated("[:]", 5000), "limit of 256 operations"},
           {"a = concat(x" + repeated(", x", 300) + ")", "limit of 256 items"},
           {doubling + "a = f49(x)", "limit of 200000 steps"},
           {chain + "a = f399(x)", "limit of 256 operations"},
           {"for i in range(10 ** 15): a = i", "limit of 16,000,000 steps"},
           {"for i in range(3000000): x = x + x", "limit of 2,000,000 operations"},
           {"a = arange(2 ** 20)[:, None] + arange(2 ** 20)", "test.ref:3:30: "},
           {"a = x[" + repeated("None, ", 8) + "]", "test.ref:3:6: "},
       }) {
    const std::string error = error_of(statement + "\noutput y: T[M, N] = x");
    CHECK_CONTAINS(error.substr(0, 200), message);
    CHECK(error.size() < 1000);
  }
}

TEST_CASE("a byte order mark, CRLF, tabs and continued lines change nothing") {
  const std::string text =
      "\xEF\xBB\xBFinput x: T[M, N]\r\ninput\tw: T[N]\r\n\r\nif M > 1:  # é\r\n\tx = (x *\r\n "
      "w)\r\n"
      "output y: T[M, N] = \\\r\n  exp(x)";
  CHECK(operations_of(Reference::parse(text, "test.ref").bind(usual)) == "* exp cast");
}

TEST_CASE("declarations list what is open") {
  const Reference reference = Reference::parse(R"(
    input input: T[M, N]
    input group: i32 = 16
    GROUPS = N // group
    input scale: f32 = 1 / sqrt(N)
    output output: float16[M, GROUPS] = input[:, ::group] * scale)",
                                               "test.ref");
  CHECK(reference.type_names() == std::vector<std::string>{"T"});
  CHECK(reference.dimension_names() == std::vector<std::string>{"M", "N"});
  const std::vector<Declaration> declarations = reference.declarations();
  REQUIRE(declarations.size() == 4);
  CHECK((declarations[0].rank == 2 && declarations[0].type == "T" && !declarations[0].is_scalar));
  CHECK((declarations[1].is_scalar && declarations[1].has_default));
  CHECK(declarations[3].is_output);
  Bindings bindings = usual;
  bindings.scalars["group"] = 32;
  const ir::Program program = reference.bind(bindings);
  CHECK(program.inputs[2].value == 0.125);
  CHECK(program.outputs[0].shape == Shape{4, 2});
}

Bindings infer(const std::string& written, const Shape& shape) {
  const std::string text = fmt::format("input x: T[{}]\noutput y: T = 0", written);
  return Reference::parse(text, "test.ref").infer({{"x", {Format::f16, shape}}}, {});
}

TEST_CASE("infer solves for a dimension, and prefers the value that divides evenly") {
  struct Case {
    std::string written;
    Shape shape;
    std::int64_t n;
  };
  for (const auto& [written, shape, n] : std::vector<Case>{
           {"N // 2", {5}, 10},
           {"N // 2, N", {5, 11}, 11},
           {"N // 2, (N + 1) // 2", {5, 6}, 11},
           {"ceil_div(N, 32)", {2}, 64},
           {"2 * N + 1", {7}, 3},
           {"M // N, M", {4, 512}, 128},
           {"M * N, M + 1", {12, 4}, 4},
           {"2 * N", {0}, 0},
           {"N // 2", {0}, 0},
       }) {
    INFO(written);
    const Bindings bindings = infer(written, shape);
    CHECK(bindings.dimensions.at("N") == n);
    CHECK(bindings.types.at("T") == Format::f16);
  }
}

TEST_CASE("infer names the tensors that contradict each other") {
  const Reference reference = Reference::load("std:rms_norm");
  const auto error = [&](Format format, const Shape& shape) {
    return testing::error_of<InputError>(
        [&] { reference.infer({{"x", {Format::f16, {4, 8}}}, {"w", {format, shape}}}, {}); });
  };
  CHECK_CONTAINS(error(Format::f32, {8}), "'w' is f32, but T is f16 (from 'x')");
  CHECK_CONTAINS(error(Format::f16, {9}), "should be 8, as N is 8 (from 'x')");
  CHECK_CONTAINS(error(Format::f16, {1, 8}), "declared with 1 axis");
  CHECK_CONTAINS(testing::error_of<InputError>([] { infer("2 * N", {7}); }), "no value of N");
}

TEST_CASE("evaluate_scalar computes launch sizes") {
  const std::map<std::string, double> values{{"N", 1000}, {"sm_count", 2}, {"sizeof(T)", 2}};
  CHECK(evaluate_scalar("min(ceil_div(N, 256), 4 * sm_count, 100)", values) == 4);
  CHECK(evaluate_scalar(" next_pow2(N) * sizeof(T) + sizeof(f32)", values) == 2052);
  CHECK(evaluate_scalar("1 / sqrt(N % 12)", values) == 0.5);
  for (const auto& [expression, message] : Table{{"sm_cuont", "did you mean 'sm_count'?"},
                                                 {"N / 0", "no finite value"},
                                                 {"N N", "expected an operator"},
                                                 {"arange(3)", "found a tensor"},
                                                 {"", "expected a value"}}) {
    const std::string& text = expression;
    CHECK_CONTAINS(testing::error_of<InputError>([&] { evaluate_scalar(text, values); }), message);
  }
}

}  // namespace
}  // namespace numoracle::reference
