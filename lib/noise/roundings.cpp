// The errors of elementwise arithmetic and of library functions.
#include <algorithm>
#include <cmath>

#include "evaluate/operations.hpp"
#include "noise/constants.hpp"
#include "noise/site.hpp"

namespace numoracle::noise {
namespace {

using ir::Op;

// The members and the exact value are themselves computed in f64, so an operation in f64 takes
// noise that is far above their own rounding, and still far below anything that f32 shows.
constexpr double f64_noise = 0x1p-44;

// A function with no entry in the profile is made of an exponential and a few more operations.
calculus::FunctionBound bound_of(const NodeSite& site) {
  const oracle::DeclaredArithmetic arithmetic = site.arithmetic();
  const std::string_view name = site.node.op == Op::power ? "power" : name_of(site.node);
  if (site.profile.libraries.at(Format::f32).precise.contains(name)) {
    return library_bound(name, arithmetic, site.profile);
  }
  calculus::FunctionBound bound = exponential_bound(arithmetic, site.profile);
  bound.relative = reciprocal_error(arithmetic, site.profile) + 2 * arithmetic.unit;
  bound.absolute += 1 / arithmetic.max;
  return bound;
}

Disturbances library_errors(const NodeSite& site) {
  const calculus::FunctionBound bound = bound_of(site);
  const oracle::DeclaredArithmetic arithmetic = site.arithmetic();
  const Shape& shape = site.exact.shape();
  const Array last = broadcast_to(site.operands.back().exact, shape);
  const bool by_logarithm = site.node.op == Op::power && site.node.math == ir::Math::fast;
  const double logarithm = library_bound("log2", arithmetic, site.profile).error_at(0, 1);
  const Array relative = tabulated(shape, [&](auto i) {
    const double argument = finite_size(last.data()[i]);
    const double value = site.exact.data()[i];
    const double in_exponent =
        by_logarithm ? logarithm * (argument + finite_size(std::log(std::abs(value)))) : 0;
    const double shift = value < 0.5 ? bound.shift_at(argument) : bound.shift_at(1);
    return bound.relative + bound.relative_per_unit * argument + shift + in_exponent;
  });
  const Array first = broadcast_to(site.operands[0].exact, shape);
  const Array absolute = tabulated(shape, [&](auto i) {
    // At infinities, a power that goes by way of a logarithm differs from `pow`.
    if (by_logarithm && !std::isfinite(first.data()[i] + last.data()[i])) {
      return unknown;
    }
    return bound.error_at(finite_size(last.data()[i]), 0) + arithmetic.flush_below;
  });
  return bounded_errors(site, relative, absolute);
}

// Gives what one rounding loses if the operands are on the grid of the working format. In a loop
// these losses can all have one sign, as when each step is too small to register.
Array real_rounding_errors(const NodeSite& site) {
  const Conversion working{site.node.precision};
  Arrays operands;
  for (const Cloud& operand : site.operands) {
    operands.push_back(evaluate::rounded(operand.exact, working));
  }
  const Array result = evaluate::value_of(site.node, operands);
  const Array stored = evaluate::rounded(result, working);
  return tabulated(result.shape(), [&](auto i) {
    const double lost = stored.data()[i] - result.data()[i];
    return std::isfinite(lost) ? lost : 0;
  });
}

// Gives the largest magnitude that the operation rounds. A sum may take a rounded operand in one
// place and, through an FMA, the unrounded one in another, so its inexact operands count too.
Array rounded_magnitudes(const NodeSite& site) {
  const Array sizes =
      tabulated(site.exact.shape(), [&](auto i) { return finite_size(site.exact.data()[i]); });
  for (const Cloud& operand : site.operands) {
    if (!operand.is_exact() && site.node.op != Op::multiply && site.node.op != Op::divide) {
      const Array values = broadcast_to(operand.exact, sizes.shape());
      for (std::int64_t i = 0; i < sizes.size(); ++i) {
        sizes.data()[i] = std::max(sizes.data()[i], finite_size(values.data()[i]));
      }
    }
  }
  return sizes;
}

Disturbances arithmetic_errors(const NodeSite& site, const std::optional<Array>& growth) {
  const oracle::DeclaredArithmetic arithmetic = site.arithmetic();
  const bool divides = site.node.op == Op::divide;
  const double division = divides ? reciprocal_error(arithmetic, site.profile) : 0;
  const double floor = arithmetic.floor + arithmetic.flush_below + division * arithmetic.normal;
  const bool may_be_exact = !divides && std::ranges::all_of(site.operands, &Cloud::is_exact);
  const Array sizes = rounded_magnitudes(site);
  const Array lost = real_rounding_errors(site);
  for (std::int64_t i = 0; i < sizes.size(); ++i) {
    const double value = site.exact.data()[i];
    const double magnified = growth ? growth->data()[i] : 1;
    // In some order of a product, the small factors meet first, and the large ones follow.
    const bool underflows = value != 0 && std::abs(value) < arithmetic.normal * magnified;
    double& size = sizes.data()[i];
    const bool is_kept = may_be_exact && !underflows && arithmetic.nearest(value) == value;
    size = is_kept ? 0 : rounding_share * (arithmetic.unit + division) * size;
    size = magnified > arithmetic.max ? unknown : size;
    lost.data()[i] += underflows ? std::copysign(floor * magnified, value) / bias_share : 0;
  }
  return {noise_of(sizes, site.exact, info(site.node.precision).precision),
          bias_of(lost, site.bias_kind(0))};
}

// The sign of a zero depends on the order of a sum. At a pole it picks the sign of an infinity,
// which a saturating cast makes finite again.
Disturbance pole_errors(const NodeSite& site) {
  const Shape& shape = site.exact.shape();
  const Array argument =
      broadcast_to(site.operands[site.node.op == Op::divide ? 1 : 0].exact, shape);
  return {tabulated(shape, [&](auto i) {
    return argument.data()[i] == 0 && std::isinf(site.exact.data()[i]) ? unknown : 0;
  })};
}

Disturbances rounding_errors(const NodeSite& site, const std::optional<Array>& growth) {
  if (site.node.precision == Format::f64) {
    const Array sizes = rounded_magnitudes(site);
    const auto noise = [&](auto i) { return f64_noise * sizes.data()[i]; };
    return {noise_of(tabulated(sizes.shape(), noise), site.exact)};
  }
  const bool is_arithmetic =
      site.node.traits().yields == ir::Yields::numbers || site.node.op == Op::divide;
  return is_arithmetic ? arithmetic_errors(site, growth) : library_errors(site);
}

}  // namespace

// Such an error may be noise, a gain or an offset. Unlike a rounding error it may be near its bound
// everywhere, and it changes smoothly with the argument, so nearby arguments share their noise.
Disturbances bounded_errors(const NodeSite& site, const Array& relative, const Array& absolute) {
  const double* values = site.exact.data();
  const Shape& shape = site.exact.shape();
  const Array bound = tabulated(shape, [&](auto i) {
    const double size = finite_size(values[i]);
    return (size > 0 ? relative.data()[i] * size : 0) + absolute.data()[i];
  });
  const Array gain =
      tabulated(shape, [&](auto i) { return std::copysign(bound.data()[i], values[i]); });
  return {noise_of(bound, broadcast_to(site.operands[0].exact, shape), smooth_key_bits),
          bias_of(gain, site.bias_kind(0)), bias_of(bound, site.bias_kind(1))};
}

Disturbances reading_errors(const Cloud& operand, const oracle::DeclaredArithmetic& arithmetic) {
  const FormatInfo& from = info(operand.format);
  const FormatInfo& to = info(arithmetic.format);
  const bool narrows = to.is_float && (!from.is_float || from.precision > to.precision ||
                                       from.min_exponent < to.min_exponent);
  const std::span<const double> values = operand.exact.part(0, operand.exact.size());
  const auto is_flushable = [&](double x) {
    return x != 0 && std::abs(x) < arithmetic.flush_below;
  };
  if (!narrows && std::ranges::none_of(values, is_flushable)) {
    return {};
  }
  const Array sizes = tabulated(operand.exact.shape(), [&](auto i) {
    const double size = finite_size(values[i]);
    if (is_flushable(size)) {
      return size;
    }
    if (!narrows || size == 0 || (operand.is_exact() && arithmetic.nearest(size) == size)) {
      return size > arithmetic.max ? unknown : 0;
    }
    return size > arithmetic.max
               ? unknown
               : std::max(arithmetic.unit * size, std::min(arithmetic.floor, size));
  });
  const Array noise =
      tabulated(sizes.shape(), [&](auto i) { return rounding_share * sizes.data()[i]; });
  const Array bias = tabulated(sizes.shape(), [&](auto i) {
    const double kept = is_flushable(values[i]) ? 0 : arithmetic.nearest(values[i]);
    return sizes.data()[i] > 0 ? kept - values[i] : 0;
  });
  return {noise_of(noise, operand.exact, (to.is_float ? to : info(Format::f32)).precision),
          bias_of(bias, 0)};
}

Disturbances elementwise_errors(const NodeSite& site, const std::optional<Array>& growth) {
  if (!site.node.rounds()) {
    return {};
  }
  Disturbances errors = rounding_errors(site, growth);
  if (site.node.op == Op::divide || site.node.op == Op::power ||
      site.node.is(ir::Function::rsqrt)) {
    errors.push_back(pole_errors(site));
  }
  return errors;
}

std::optional<Array> growth_of(const NodeSite& site) {
  // A kernel that does not round at a `maybe` can multiply across it in any order.
  if (site.node.op == Op::maybe) {
    return site.operands[0].growth;
  }
  if (site.node.op != Op::multiply && site.node.op != Op::divide) {
    return std::nullopt;
  }
  const auto of_operand = [&](std::size_t place) {
    const Cloud& operand = site.operands[place];
    const bool inverts = site.node.op == Op::divide && place == 1;
    const auto of_factor = [&](auto i) {
      const double value = operand.exact.data()[i];
      return std::max(finite_size(inverts ? 1 / value : value), 1.0);
    };
    return broadcast_to(
        operand.growth && !inverts ? *operand.growth : tabulated(operand.exact.shape(), of_factor),
        site.exact.shape());
  };
  const Array left = of_operand(0);
  const Array right = of_operand(1);
  return tabulated(left.shape(), [&](auto i) { return left.data()[i] * right.data()[i]; });
}

}  // namespace numoracle::noise
