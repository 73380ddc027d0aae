#include "reference/bits.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "reference/builtins.hpp"

namespace numoracle::reference {
namespace {

struct BitOperator {
  std::string_view symbol;
  ir::Op on_integers;
  std::optional<ir::Op> on_truths;  // A shift has none, and takes a truth value as 0 or 1.
};

constexpr auto bit_operators = std::to_array<BitOperator>({
    {"&", ir::Op::bit_and, ir::Op::logical_and},
    {"|", ir::Op::bit_or, ir::Op::logical_or},
    {"^", ir::Op::bit_xor, ir::Op::not_equal},
    {"<<", ir::Op::shift_left, std::nullopt},
    {">>", ir::Op::shift_right, std::nullopt},
});

// Keeps the low bits that the format has room for, as a conversion between C's integers does.
Evaluated wrap(BuiltinCall& call) {
  Graph& graph = call.graph;
  const Term x = call.term("x");
  const Format format = call.format("format");
  if (x.domain == Domain::real || domain_of(format) != Domain::integer) {
    graph.fail("wrap takes integers and an integer format, as in wrap(a << 28, i32)");
  }
  if (format == Format::i64) {
    return x;  // No exact integer is outside its range.
  }
  const FormatInfo& range = info(format);
  const Term lowest = Term::integer(range.lowest);
  const Term raised = graph.apply(ir::Op::subtract, {x, lowest});
  const Term low = graph.apply(ir::Op::bit_and, {raised, Term::integer(range.max - range.lowest)});
  return graph.apply(ir::Op::add, {low, lowest});
}

}  // namespace

bool is_bit_operator(std::string_view symbol) {
  return std::ranges::count(bit_operators, symbol, &BitOperator::symbol) > 0;
}

Term combined_bits(Graph& graph, std::string_view symbol, const Term& left, const Term& right) {
  const BitOperator& chosen = *std::ranges::find(bit_operators, symbol, &BitOperator::symbol);
  const bool has_real = left.domain == Domain::real || right.domain == Domain::real;
  if (has_real && symbol == "^") {
    graph.fail("'^' takes two integers or two truth values; a power is written x ** 2");
  }
  if (!chosen.on_truths) {
    if (has_real) {
      graph.fail("'{}' takes integers; cast(x, i32) makes them", symbol);
    }
    if (right.known && (*right.known < 0 || *right.known > 63)) {
      graph.fail("a shift is by 0 to 63 bits, not {}", *right.known);
    }
    return graph.apply(chosen.on_integers, {left, right});
  }
  if (has_real || left.domain != right.domain) {
    graph.fail(
        "'{}' takes two integers or two truth values; put each comparison in brackets, as in "
        "(a < b) & (c != 0)",
        symbol);
  }
  return graph.apply(left.domain == Domain::boolean ? *chosen.on_truths : chosen.on_integers,
                     {left, right});
}

Term inverted(Graph& graph, const Term& operand) {
  if (operand.domain == Domain::real) {
    graph.fail("'~' takes integers or truth values; put a comparison in brackets, as in ~(a < b)");
  }
  return operand.domain == Domain::boolean
             ? graph.apply(ir::Op::logical_not, {operand})
             : graph.apply(ir::Op::subtract, {Term::integer(-1), operand});
}

void add_bits(Builtins& table) {
  table["wrap"] = {{{"x", "format"}, 2}, wrap};
}

}  // namespace numoracle::reference
