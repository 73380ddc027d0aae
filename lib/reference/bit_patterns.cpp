// Defines to_bits and from_bits. Both are written with casts, tables and arithmetic that is exact
// in f32, and so need no rule of their own.

#include <cmath>
#include <limits>
#include <utility>

#include "numeric/encoding.hpp"
#include "reference/builtins.hpp"

namespace numoracle::reference {
namespace {

// Builds the nodes that take one format apart or put it together.
class BitPattern {
 public:
  explicit BitPattern(BuiltinCall& call) : graph_(call.graph), format_(call.format("format")) {
    if (!info(format_).is_float || format_ == Format::f64 || format_ == Format::tf32) {
      graph_.fail("this takes the bits of f32 or of a narrower float, not of {}", name_of(format_));
    }
    const int width = format_ == Format::e2m1 ? 4 : 8 * static_cast<int>(info(format_).bytes);
    sign_bit_ = std::ldexp(1.0, width - 1);
    per_binade_ = std::ldexp(1.0, info(format_).precision - 1);
  }

  Term bits_of(const Term& x) {
    const Term rounded = graph_.cast(x, default_conversion(format_), true);
    const Working written = std::exchange(graph_.working, {});
    const Term bits = signed_code(x, rounded, code_of(graph_.apply(ir::Op::abs, {rounded})));
    graph_.working = written;
    return bits;
  }

  Term value_of(const Term& bits) {
    const Working written = std::exchange(graph_.working, {});
    const Term value = info(format_).bytes == 1
                           ? entry(masked(bits, 2 * sign_bit_ - 1), 2 * sign_bit_,
                                   [&](int code) { return decoded_at(code); })
                           : wide_value_of(bits);
    const Term named = graph_.cast(value, {format_, Rounding::nearest, false}, true);
    graph_.working = written;
    return named;
  }

 private:
  using Op = ir::Op;

  double decoded_at(double code) const { return decode(static_cast<std::uint64_t>(code), format_); }
  Term with(Op op, const Term& a, double b) { return graph_.apply(op, {a, Term::integer(b)}); }
  Term masked(const Term& bits, double mask) { return with(Op::bit_and, bits, mask); }
  Term whole(const Term& x) { return graph_.cast(x, default_conversion(Format::i64), true); }

  // Looks `index` up in a table of formula(0), formula(1) and so on.
  template <typename Formula>
  Term entry(const Term& index, double count, Formula formula) {
    std::vector<Evaluated> entries;
    entries.reserve(static_cast<std::size_t>(count));
    for (int i = 0; i < count; ++i) {
      entries.emplace_back(Term::real(formula(i)));
    }
    return graph_.take(Evaluated::of_items(std::move(entries)).as_tensor(graph_), index);
  }

  // The code of a magnitude counts the values below it: whole binades, and then steps of its own.
  Term code_of(const Term& size) {
    const Term power =
        graph_.apply(Op::maximum, {graph_.cast(size, {Format::e8m0, Rounding::down, true}, true),
                                   Term::real(smallest_normal(format_))});
    const Term binades = with(Op::subtract, whole(graph_.apply(ir::Function::log2, power)),
                              info(format_).min_exponent);
    if (format_ == Format::e8m0) {
      return binades;  // It has no subnormals, and one value in each binade.
    }
    // The cast keeps the two exact operations from being associated in a way that underflows.
    const Term scaled = graph_.cast(graph_.apply(Op::divide, {size, power}), {Format::f32}, true);
    const Term steps = whole(with(Op::multiply, scaled, per_binade_));
    const Term finite = graph_.apply(Op::add, {with(Op::multiply, binades, per_binade_), steps});
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return graph_.apply(Op::where, {graph_.apply(Op::equal, {size, Term::real(infinity)}),
                                    Term::integer(ordinal(infinity, format_)), finite});
  }

  // A zero has the sign of what was rounded to it. If that was zero too, the least doubt about it
  // leaves the sign open, as it must be, since an interval does not tell +0 from -0.
  Term signed_code(const Term& x, const Term& rounded, const Term& code) {
    const ir::Node doubted{.op = Op::approximate,
                           .attributes = ir::Approximation{.absolute = 0x1p-900},
                           .shape = graph_.shape(x)};
    const Term signed_value =
        info(format_).has_negative_zero ? graph_.add(doubted, {x}, Domain::real) : rounded;
    return graph_.apply(Op::where,
                        {with(Op::less, signed_value, 0), with(Op::add, code, sign_bit_), code});
  }

  // The exponent gives the first value of a binade and its step. A step from infinity gives NaN.
  Term wide_value_of(const Term& bits) {
    const Term fraction = masked(bits, per_binade_ - 1);
    const Term binade =
        with(Op::shift_right, masked(bits, sign_bit_ - 1), info(format_).precision - 1);
    const double binades = sign_bit_ / per_binade_;
    const Term first = entry(binade, binades, [&](int i) { return decoded_at(i * per_binade_); });
    const Term step = entry(binade, binades, [&](int i) {
      return decoded_at(i * per_binade_ + 1) - decoded_at(i * per_binade_);
    });
    const Term size = graph_.apply(Op::where, {with(Op::equal, fraction, 0), first,
                                               graph_.apply(Op::fma, {fraction, step, first})});
    return graph_.apply(Op::where, {with(Op::equal, masked(bits, sign_bit_), 0), size,
                                    graph_.apply(Op::negate, {size})});
  }

  Graph& graph_;
  Format format_;
  double sign_bit_ = 0;
  double per_binade_ = 0;  // This many values lie between one power of two and the next.
};

Evaluated to_bits(BuiltinCall& call) {
  return BitPattern(call).bits_of(call.term("x"));
}

Evaluated from_bits(BuiltinCall& call) {
  const Term bits = call.term("bits");
  if (bits.domain != Domain::integer) {
    call.graph.fail("from_bits takes integers; to_bits(x, F) gives those of a float");
  }
  return BitPattern(call).value_of(bits);
}

}  // namespace

void add_bit_patterns(Builtins& table) {
  table["to_bits"] = {{{"x", "format"}, 2}, to_bits};
  table["from_bits"] = {{{"bits", "format"}, 2}, from_bits};
}

}  // namespace numoracle::reference
