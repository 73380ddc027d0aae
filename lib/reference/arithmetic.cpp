// The built-in functions that work element by element, and the marks of precision.

#include <bit>
#include <cmath>
#include <numbers>

#include "reference/builtins.hpp"

namespace numoracle::reference {
namespace {

void add_elementwise(Builtins& table, const std::string& name, ir::Op op,
                     const std::vector<std::string>& parameters) {
  table[name] = {{parameters, parameters.size()}, [=](Call& call) {
                   std::vector<Term> operands;
                   operands.reserve(parameters.size());
                   for (const std::string& parameter : parameters) {
                     operands.push_back(call.term(parameter));
                   }
                   return call.graph.apply(op, operands);
                 }};
}

// Python's min and max, of two values or more.
Value extreme(Call& call, ir::Op op) {
  const std::vector<Value> values = call.values("values");
  if (values.size() < 2 || call.has("axis") || call.has("keepdims")) {
    call.graph.fail("min and max take two values or more; amin and amax reduce along an axis");
  }
  Term result = values.front().as_term(call.graph.source());
  const Term last = values.back().as_term(call.graph.source());
  const int rank = call.graph.rank(result);
  if (values.size() == 2 && result.domain == Domain::real && last.domain == Domain::integer &&
      last.known && *last.known >= -rank && *last.known < rank) {
    call.graph.fail("{1} could be an axis or a bound; write a{0}(x, axis={1}) or {0}imum(x, {1})",
                    op == ir::Op::maximum ? "max" : "min", *last.known);
  }
  for (std::size_t i = 1; i < values.size(); ++i) {
    result = call.graph.apply(op, {result, values[i].as_term(call.graph.source())});
  }
  return result;
}

Value clamp(Call& call) {
  Term result = call.term("x");
  if (call.has("min")) {
    result = call.graph.apply(ir::Op::maximum, {result, call.term("min")});
  }
  if (call.has("max")) {
    result = call.graph.apply(ir::Op::minimum, {result, call.term("max")});
  }
  return result;
}

Value relu(Call& call) {
  return call.graph.apply(ir::Op::maximum, {call.term("x"), Term::integer(0)});
}

Value sign_of(Call& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Term zero = Term::integer(0);
  const Term unless_positive =
      graph.apply(ir::Op::where, {graph.apply(ir::Op::less, {x, zero}), Term::integer(-1), zero});
  return graph.apply(ir::Op::where,
                     {graph.apply(ir::Op::less, {zero, x}), Term::integer(1), unless_positive});
}

// A float too large for the cast is a whole number already.
Value whole(Call& call, Rounding rounding) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Term is_small =
      graph.apply(ir::Op::less, {graph.apply(ir::Op::abs, {x}), Term::real(0x1p52)});
  return graph.apply(ir::Op::where,
                     {is_small, graph.cast(x, {Format::i64, rounding, true}, true), x});
}

Value silu(Call& call) {
  const Term x = call.term("x");
  return call.graph.apply(ir::Op::multiply, {x, call.graph.apply(ir::Function::sigmoid, x)});
}

Value gelu(Call& call) {
  Graph& graph = call.graph;
  const auto times = [&](const Term& a, const Term& b) {
    return graph.apply(ir::Op::multiply, {a, b});
  };
  const Term x = call.term("x");
  Term gate;
  if (call.word("approximate") == "tanh") {
    constexpr double sqrt_2_over_pi = 0.7978845608028654;
    const Term cubic = times(times(times(Term::real(0.044715), x), x), x);
    const Term inner = times(Term::real(sqrt_2_over_pi), graph.apply(ir::Op::add, {x, cubic}));
    gate = graph.apply(ir::Function::tanh, inner);
  } else {
    gate = graph.apply(ir::Function::erf,
                       graph.apply(ir::Op::divide, {x, Term::real(std::numbers::sqrt2)}));
  }
  return times(times(Term::real(0.5), x), graph.apply(ir::Op::add, {Term::real(1), gate}));
}

Value ceil_div(Call& call) {
  Graph& graph = call.graph;
  const Term negated = graph.apply(ir::Op::negate, {call.term("a")});
  return graph.apply(ir::Op::negate, {graph.floor_divide(negated, call.term("b"))});
}

Value next_pow2(Call& call) {
  const std::int64_t n = call.value("n").as_integer(call.graph.source());
  return Term::integer(n < 1 ? 1 : std::bit_ceil(static_cast<std::uint64_t>(n)));
}

Value cast(Call& call) {
  return call.graph.cast(call.term("x"), call.conversion(call.format("format"), "round"), false);
}

Value allow(Call& call) {
  const Conversion conversion = call.conversion(call.format("format"), "round");
  if (!info(conversion.format).is_float) {
    call.graph.fail("allow takes a floating-point format, not {}", name_of(conversion.format));
  }
  const Term x = call.term("x");
  return call.graph.add(
      {.op = ir::Op::allow, .shape = call.graph.shape(x), .conversion = conversion}, {x},
      Domain::real);
}

Value shared(Call& call) {
  return call.graph.wrap({.op = ir::Op::shared}, call.term("x"));
}

Value stored(Call& call) {
  return mark_stored(call.graph, call.term("x"), false);
}

Value approximate(Call& call) {
  const Term x = call.term("x");
  const ir::Node node{.op = ir::Op::approximate,
                      .shape = call.graph.shape(x),
                      .value = call.number("relative", 0),
                      .absolute = call.number("absolute", 0)};
  if (!(node.value >= 0 && node.value < 1 && node.absolute >= 0 && std::isfinite(node.absolute))) {
    call.graph.fail("'relative' must be from 0 to below 1, and 'absolute' finite and at least 0");
  }
  return call.graph.add(node, {x}, Domain::real);
}

}  // namespace

void add_arithmetic(Builtins& table) {
  add_elementwise(table, "abs", ir::Op::abs, {"x"});
  add_elementwise(table, "floor", ir::Op::floor, {"x"});
  add_elementwise(table, "ceil", ir::Op::ceil, {"x"});
  add_elementwise(table, "minimum", ir::Op::minimum, {"a", "b"});
  add_elementwise(table, "maximum", ir::Op::maximum, {"a", "b"});
  add_elementwise(table, "fma", ir::Op::fma, {"a", "b", "c"});
  add_elementwise(table, "where", ir::Op::where, {"condition", "a", "b"});
  const Parameters several{{"values", "axis", "keepdims"}, 1, true};
  table["min"] = {several, [](Call& call) { return extreme(call, ir::Op::minimum); }};
  table["max"] = {several, [](Call& call) { return extreme(call, ir::Op::maximum); }};
  table["clamp"] = {{{"x", "min", "max"}, 1}, clamp};
  table["relu"] = {{{"x"}, 1}, relu};
  table["sign"] = {{{"x"}, 1}, sign_of};
  table["round"] = {{{"x"}, 1}, [](Call& call) { return whole(call, Rounding::nearest); }};
  table["trunc"] = {{{"x"}, 1}, [](Call& call) { return whole(call, Rounding::zero); }};
  table["silu"] = {{{"x"}, 1}, silu};
  table["gelu"] = {{{"x", "approximate"}, 1}, gelu};
  table["ceil_div"] = {{{"a", "b"}, 2}, ceil_div};
  table["next_pow2"] = {{{"n"}, 1}, next_pow2};
  for (int index = 0; index <= static_cast<int>(ir::Function::softplus); ++index) {
    const auto function = static_cast<ir::Function>(index);
    table[std::string(ir::name_of({.op = ir::Op::function, .function = function}))] = {
        {{"x"}, 1}, [=](Call& call) { return call.graph.apply(function, call.term("x")); }};
  }

  table["cast"] = {{{"x", "format", "round", "saturate"}, 2}, cast};
  table["allow"] = {{{"x", "format", "round"}, 2}, allow};
  table["approximate"] = {{{"x", "relative", "absolute"}, 1}, approximate};
  table["shared"] = {{{"x"}, 1}, shared};
  table["stored"] = {{{"x"}, 1}, stored};
}

}  // namespace numoracle::reference
