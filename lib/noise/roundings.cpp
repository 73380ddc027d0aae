// The errors of single roundings, of library functions, and of the marks in a reference.
#include <algorithm>
#include <cmath>

#include "evaluate/operations.hpp"
#include "noise/constants.hpp"
#include "noise/site.hpp"

namespace numoracle::noise {
namespace {

using ir::Op;

// Infinities take no error, since they are exact or else unknown already.
double finite_size(double value) {
  return std::isfinite(value) ? std::abs(value) : 0;
}

double step_at(double value, Format format) {
  const FormatInfo& facts = info(format);
  const int exponent = std::max(std::ilogb(finite_size(value)), facts.min_exponent);
  return facts.is_float ? std::ldexp(1.0, exponent + 1 - facts.precision) : 1;
}

// An error that is only known to be within a bound may be noise, a gain or an offset. Unlike a
// rounding error, it may be near that bound everywhere.
Disturbances bounded_errors(const NodeSite& site, const Array& relative, const Array& absolute) {
  const double* values = site.exact.data();
  const Shape& shape = site.exact.shape();
  const Array gain = tabulated(shape, [&](auto i) {
    return std::isfinite(values[i]) && values[i] != 0 ? relative.data()[i] * values[i] : 0;
  });
  const Array offset =
      tabulated(shape, [&](auto i) { return std::abs(gain.data()[i]) + absolute.data()[i]; });
  const Array keys = broadcast_to(site.operands[0].exact, shape);
  return {noise_of(offset, keys, site.node.precision), bias_of(gain, site.bias_kind(0)),
          bias_of(offset, site.bias_kind(1))};
}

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
  const Array absolute = tabulated(shape, [&](auto i) {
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
  return {noise_of(sizes, site.exact, site.node.precision), bias_of(lost, site.bias_kind(0))};
}

// Members round their own values. A boundary that is within a kernel's reach is seldom within
// theirs, so near one they take half a step of noise. Codes and scales are too coarse for that.
Disturbances cast_errors(const NodeSite& site) {
  const Cloud& operand = site.operands[0];
  const Conversion conversion = site.node.conversion();
  const FormatInfo& facts = info(conversion.format);
  const bool is_coarse = !facts.is_float || facts.precision < info(Format::bf16).precision;
  const bool is_random = conversion.rounding == Rounding::stochastic;
  if (operand.is_exact() && !is_random) {
    return {};
  }
  const Array spread = operand.spread();
  const auto moved = [&](double spreads, Rounding if_random) {
    const Array values = tabulated(spread.shape(), [&](auto i) {
      return operand.exact.data()[i] + spreads * spread.data()[i];
    });
    return evaluate::rounded(
        values,
        {conversion.format, is_random ? if_random : conversion.rounding, conversion.saturate});
  };
  const Array low = moved(-reach_in_spreads, Rounding::down);
  const Array high = moved(reach_in_spreads, Rounding::up);
  const Array sizes = tabulated(spread.shape(), [&](auto i) {
    if (low.data()[i] == high.data()[i] && !std::isnan(spread.data()[i])) {
      return 0.0;
    }
    const bool is_bounded = !is_coarse && std::isfinite(high.data()[i] - low.data()[i]);
    return is_bounded ? step_at(site.exact.data()[i], conversion.format) / 2 : unknown;
  });
  Disturbances errors{noise_of(sizes, operand.exact, conversion.format)};
  if (is_random) {
    const auto outward = [&](auto i) { return std::copysign(sizes.data()[i], high.data()[i]); };
    errors.push_back(bias_of(tabulated(sizes.shape(), outward), site.bias_kind(0)));
  }
  return errors;
}

}  // namespace

Disturbances optional_rounding_errors(const Array& values, Conversion conversion) {
  const FormatInfo& facts = info(conversion.format);
  const bool is_nearest = rounds_to_nearest(conversion.rounding);
  const double unit = facts.is_float ? unit_roundoff(conversion.format) : 0;
  const double floor = facts.is_float ? smallest_subnormal(conversion.format) / 2 : 0.5;
  const double normal = facts.is_float ? smallest_normal(conversion.format) : facts.max;
  const Array noise = tabulated(values.shape(), [&](auto i) {
    const double value = values.data()[i];
    const double size = finite_size(value);
    const bool is_held = (value >= facts.lowest && value <= facts.max) ||
                         (std::isinf(value) && facts.has_infinity && !conversion.saturate);
    const double most = std::max(unit * size, is_nearest ? std::min(floor, size) : floor);
    return is_held ? (is_nearest ? 1 : 2) * rounding_share * most : unknown;
  });
  // Values below the normal range do not all lose the same share, and the least are lost whole.
  const Array rounded = evaluate::rounded(values, conversion);
  const Array bias = tabulated(values.shape(), [&](auto i) {
    const double value = values.data()[i];
    if (!is_nearest) {
      return std::copysign(2 * noise.data()[i], value);
    }
    return std::abs(value) < normal ? rounded.data()[i] - value : 0;
  });
  const auto kind = static_cast<std::uint32_t>(conversion.format);
  Disturbances errors{noise_of(noise, values, conversion.format), bias_of(bias, ~kind)};
  if (conversion.rounding == Rounding::up || conversion.rounding == Rounding::down) {
    errors.push_back(bias_of(noise, ~kind << 8));
  }
  return errors;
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
  return {noise_of(noise, operand.exact, to.is_float ? arithmetic.format : Format::f32),
          bias_of(bias, 0)};
}

Disturbances mark_errors(const NodeSite& site) {
  if (site.node.op == Op::cast) {
    return cast_errors(site);
  }
  if (std::holds_alternative<ir::Cast>(site.node.attributes)) {
    return optional_rounding_errors(site.exact, site.node.conversion());
  }
  if (const auto* declared = std::get_if<ir::Approximation>(&site.node.attributes)) {
    const auto everywhere = [&](double error) {
      return tabulated(site.exact.shape(), [error](auto) { return error; });
    };
    return bounded_errors(site, everywhere(declared->relative), everywhere(declared->absolute));
  }
  return {};
}

Disturbances elementwise_errors(const NodeSite& site, const std::optional<Array>& growth) {
  if (!site.node.rounds()) {
    return {};
  }
  const bool is_arithmetic =
      site.node.traits().yields == ir::Yields::numbers || site.node.op == Op::divide;
  return is_arithmetic ? arithmetic_errors(site, growth) : library_errors(site);
}

std::optional<Array> growth_of(const NodeSite& site) {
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
