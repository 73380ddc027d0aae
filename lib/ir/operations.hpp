// The operations of a program, and the one table that says what each of them is.
//
// A pass that only needs to know what sort of operation it has asks traits_of(). An evaluator
// switches over Op with no `default`, so the compiler names each place that lacks a new operation.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "ir/attributes.hpp"
#include "ir/enumerators.hpp"

namespace numoracle::ir {

// Truth values are 0 and 1.
enum class Op {
  input,
  constant,
  arange,  // It counts 0, 1, 2, ... along its one axis.

  add,
  subtract,
  multiply,
  divide,
  power,
  fma,
  negate,
  abs,
  minimum,
  maximum,
  floor,
  ceil,
  function,
  less,
  less_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
  logical_not,
  where,
  is_nan,
  // These five work on integers in two's complement, which have no width and so never wrap.
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,

  cast,    // The kernel must round here.
  allow,   // The kernel may round here, perhaps after scaling.
  maybe,   // Each reader gets the value or its rounding, and nothing else.
  shared,  // The kernel computes this once, so every reader sees the same value.
  // The operand as the kernel had it, given that the kernel stored that value in an output,
  // converted and in the same order. A quantizer's codes read their scale through this.
  stored,
  approximate,

  sum,
  mean,
  var,
  amax,
  amin,
  prod,
  logsumexp,
  softmax,
  log_softmax,
  cumsum,
  cummax,
  cumprod,
  sort,    // It gives the values, in rising order.
  top_k,   // It gives the indices of the largest elements, as many as its shape has room for.
  matmul,  // Its operands are a, b and an optional starting value. Leading axes broadcast.
  // The operands of these two are a base, indices and as many values. A line has no value if one of
  // its indices is outside the axis.
  scatter,  // If several values go to one place, any of them may stay there.
  scatter_add,

  reshape,
  view,
  concat,
  // These two have no value where an index is outside its axis, as a negative one is.
  gather,  // It is NumPy's take_along_axis(values, indices).
  take,    // It is table[indices].
};

enum class OpClass {
  leaf,           // It has no operands.
  elementwise,    // Each element comes from the same element of each operand.
  mark,           // It says how a value is rounded or shared. In real arithmetic it does nothing.
  reduction,      // It makes one element of each line along an axis.
  normalisation,  // Each element depends on its whole line.
  scan,           // Each element depends on its line up to that element.
  selection,      // It chooses indices along a line.
  contraction,    // It adds up products along an axis that its operands share.
  scattering,     // It sends values to the places along a line that their indices name.
  movement,       // It arranges elements and computes nothing.
};

// How the shape of a node follows from those of its operands. verify() checks each of these.
enum class ShapeRule {
  given,      // It does not follow from them.
  same,       // It is the operand's.
  broadcast,  // The operands broadcast to it, as in NumPy.
  reduced,    // It is the operand's, with an extent of 1 on the axis.
  shortened,  // It is the operand's, with no larger an extent on the axis.
  matrix_product,
  same_size,
  strided,
  joined,
  gathered,
  rows_taken,
  scattered,
};

// The values that an operation gives.
enum class Yields {
  reals,
  numbers,   // They are exact integers if every operand is an integer or a truth value.
  operands,  // They are of whatever sort its operands are.
  truths,
};

using ElementValue = double (*)(double, double, double);

struct OpTraits {
  std::string_view name;  // The reference language calls it this.
  OpClass category = OpClass::leaf;
  ShapeRule shape = ShapeRule::given;
  std::size_t least_operands = 0;
  std::size_t most_operands = 0;
  bool (*carries)(const Attributes&) = nullptr;  // It tests for the operation's attributes.
  Yields yields = Yields::operands;
  ElementValue value = nullptr;  // What an elementwise operation means, in f64.

  bool rounds = false;        // In a floating-point format, its result may be inexact.
  bool accumulates = false;   // It adds up many terms, as its Accumulation says.
  bool takes_logits = false;  // The terms that it adds are exponentials of its operand.
};

// The vocabulary in which the table below is written.
namespace rows {

enum Flag : unsigned { exact = 0, rounds = 1, sums = 2 | rounds, logits = 4 | sums };

template <typename Carried>
constexpr OpTraits row(std::string_view name, OpClass category, ShapeRule shape,
                       std::size_t operands, Yields yields, Flag flags = exact) {
  return {.name = name,
          .category = category,
          .shape = shape,
          .least_operands = operands,
          .most_operands = operands,
          .carries = [](const Attributes& any) { return std::holds_alternative<Carried>(any); },
          .yields = yields,
          .rounds = (flags & rounds) == rounds,
          .accumulates = (flags & sums) == sums,
          .takes_logits = (flags & logits) == logits};
}

template <typename Carried>
constexpr OpTraits leaf(std::string_view name) {
  return row<Carried>(name, OpClass::leaf, ShapeRule::given, 0, Yields::operands);
}

template <typename Carried = NoAttributes>
constexpr OpTraits elementwise(std::string_view name, std::size_t operands, Yields yields,
                               Flag flags, ElementValue value) {
  OpTraits traits =
      row<Carried>(name, OpClass::elementwise, ShapeRule::broadcast, operands, yields, flags);
  traits.value = value;
  return traits;
}

template <typename Carried>
constexpr OpTraits mark(std::string_view name) {
  return row<Carried>(name, OpClass::mark, ShapeRule::same, 1, Yields::operands);
}

constexpr OpTraits reduction(std::string_view name, Yields yields, Flag flags) {
  return row<Fold>(name, OpClass::reduction, ShapeRule::reduced, 1, yields, flags);
}

constexpr OpTraits normalisation(std::string_view name, Flag flags) {
  return row<Fold>(name, OpClass::normalisation, ShapeRule::same, 1, Yields::reals, flags);
}

constexpr OpTraits scan(std::string_view name, Yields yields, Flag flags) {
  return row<Fold>(name, OpClass::scan, ShapeRule::same, 1, yields, flags);
}

template <typename Carried>
constexpr OpTraits movement(std::string_view name, ShapeRule shape, std::size_t operands) {
  return row<Carried>(name, OpClass::movement, shape, operands, Yields::operands);
}

constexpr OpTraits up_to(std::size_t operands, OpTraits traits) {
  traits.most_operands = operands;
  return traits;
}

template <typename Carried>
constexpr OpTraits scattering(std::string_view name, Yields yields, Flag flags) {
  return row<Carried>(name, OpClass::scattering, ShapeRule::scattered, 3, yields, flags);
}

// An operand that is no exact integer has no bits.
template <typename Combine>
double on_bits(double a, double b, double /*unused*/) {
  const bool are_exact = std::abs(a) <= 0x1p53 && std::abs(b) <= 0x1p53;
  return are_exact ? static_cast<double>(
                         Combine{}(static_cast<std::int64_t>(a), static_cast<std::int64_t>(b)))
                   : std::nan("");
}

// A shift has no value unless its count is from 0 to 63.
template <int direction>
double shifted(double value, double count, double /*unused*/) {
  return count >= 0 && count < 64
             ? std::floor(std::ldexp(value, direction * static_cast<int>(count)))
             : std::nan("");
}

}  // namespace rows

// NOLINTNEXTLINE(readability-function-size): it is a table.
constexpr OpTraits traits_of(Op op) {
  using namespace rows;
  using enum Yields;
  using D = double;
  // clang-format off
  switch (op) {
    case Op::input:       return leaf<PortIndex>("input");
    case Op::constant:    return leaf<Literal>("constant");
    case Op::arange:      return leaf<NoAttributes>("arange");

    case Op::add:         return elementwise("+", 2, numbers, rounds, [](D a, D b, D) { return a + b; });
    case Op::subtract:    return elementwise("-", 2, numbers, rounds, [](D a, D b, D) { return a - b; });
    case Op::multiply:    return elementwise("*", 2, numbers, rounds, [](D a, D b, D) { return a * b; });
    case Op::divide:      return elementwise("/", 2, reals, rounds, [](D a, D b, D) { return a / b; });
    case Op::power:       return elementwise("**", 2, reals, rounds,
                                             [](D a, D b, D) { return std::pow(a, b); });
    case Op::fma:         return elementwise("fma", 3, numbers, rounds,
                                             [](D a, D b, D c) { return std::fma(a, b, c); });
    case Op::negate:      return elementwise("-", 1, numbers, exact, [](D a, D, D) { return -a; });
    case Op::abs:         return elementwise("abs", 1, numbers, exact,
                                             [](D a, D, D) { return std::abs(a); });
    // NaN spreads through these two, as in NumPy.
    case Op::minimum:     return elementwise("minimum", 2, numbers, exact,
                                             [](D a, D b, D) { return a < b || std::isnan(a) ? a : b; });
    case Op::maximum:     return elementwise("maximum", 2, numbers, exact,
                                             [](D a, D b, D) { return a > b || std::isnan(a) ? a : b; });
    case Op::floor:       return elementwise("floor", 1, numbers, exact,
                                             [](D a, D, D) { return std::floor(a); });
    case Op::ceil:        return elementwise("ceil", 1, numbers, exact,
                                             [](D a, D, D) { return std::ceil(a); });
    // Its name and its value are those of the Function that it carries.
    case Op::function:    return elementwise<Function>("function", 1, reals, rounds, nullptr);
    case Op::less:        return elementwise("<", 2, truths, exact, [](D a, D b, D) -> D { return a < b; });
    case Op::less_equal:  return elementwise("<=", 2, truths, exact, [](D a, D b, D) -> D { return a <= b; });
    case Op::equal:       return elementwise("==", 2, truths, exact, [](D a, D b, D) -> D { return a == b; });
    case Op::not_equal:   return elementwise("!=", 2, truths, exact, [](D a, D b, D) -> D { return a != b; });
    case Op::logical_and: return elementwise("&", 2, truths, exact,
                                             [](D a, D b, D) -> D { return a != 0 && b != 0; });
    case Op::logical_or:  return elementwise("|", 2, truths, exact,
                                             [](D a, D b, D) -> D { return a != 0 || b != 0; });
    case Op::logical_not: return elementwise("~", 1, truths, exact, [](D a, D, D) -> D { return a == 0; });
    case Op::where:       return elementwise("where", 3, operands, exact,
                                             [](D condition, D a, D b) { return condition != 0 ? a : b; });
    case Op::is_nan:      return elementwise("isnan", 1, truths, exact,
                                             [](D a, D, D) -> D { return std::isnan(a); });
    case Op::bit_and:     return elementwise("&", 2, numbers, exact, on_bits<std::bit_and<>>);
    case Op::bit_or:      return elementwise("|", 2, numbers, exact, on_bits<std::bit_or<>>);
    case Op::bit_xor:     return elementwise("^", 2, numbers, exact, on_bits<std::bit_xor<>>);
    case Op::shift_left:  return elementwise("<<", 2, numbers, exact, shifted<1>);
    case Op::shift_right: return elementwise(">>", 2, numbers, exact, shifted<-1>);

    case Op::cast:        return mark<Cast>("cast");
    case Op::allow:       return mark<Cast>("allow");
    case Op::maybe:       return mark<Cast>("maybe");
    case Op::shared:      return mark<NoAttributes>("shared");
    case Op::stored:      return mark<PortIndex>("stored");
    case Op::approximate: return mark<Approximation>("approximate");

    case Op::sum:         return reduction("sum", numbers, sums);
    case Op::mean:        return reduction("mean", reals, sums);
    case Op::var:         return reduction("var", reals, sums);
    case Op::amax:        return reduction("amax", numbers, exact);
    case Op::amin:        return reduction("amin", numbers, exact);
    case Op::prod:        return reduction("prod", numbers, rounds);
    case Op::logsumexp:   return reduction("logsumexp", reals, logits);
    case Op::softmax:     return normalisation("softmax", logits);
    case Op::log_softmax: return normalisation("log_softmax", logits);
    case Op::cumsum:      return scan("cumsum", numbers, sums);
    case Op::cummax:      return scan("cummax", numbers, exact);
    case Op::cumprod:     return scan("cumprod", numbers, rounds);
    case Op::sort:        return row<Fold>("sort", OpClass::normalisation, ShapeRule::same, 1, numbers);
    case Op::top_k:       return row<Ranking>("topk", OpClass::selection, ShapeRule::shortened, 1, numbers);
    case Op::matmul:      return up_to(3, row<Contraction>("matmul", OpClass::contraction,
                                                           ShapeRule::matrix_product, 2, numbers, sums));
    case Op::scatter:     return scattering<Along>("scatter", operands, exact);
    case Op::scatter_add: return scattering<Fold>("scatter_add", numbers, sums);

    case Op::reshape:     return movement<NoAttributes>("reshape", ShapeRule::same_size, 1);
    case Op::view:        return movement<Strided>("view", ShapeRule::strided, 1);
    case Op::concat:      return up_to(SIZE_MAX, movement<Along>("concat", ShapeRule::joined, 1));
    case Op::gather:      return movement<Along>("gather", ShapeRule::gathered, 2);
    case Op::take:        return movement<NoAttributes>("take", ShapeRule::rows_taken, 2);
  }
  // clang-format on
  return {};
}

inline constexpr auto all_operations = enumerators<Op>();

// Whether each line along the operation's axis is computed from the same line of its one operand.
constexpr bool works_on_lines(Op op) {
  const OpClass category = traits_of(op).category;
  return category == OpClass::reduction || category == OpClass::normalisation ||
         category == OpClass::scan || category == OpClass::selection;
}

}  // namespace numoracle::ir
