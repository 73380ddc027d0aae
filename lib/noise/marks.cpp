// The errors at the marks of a reference: casts, optional roundings and declared approximations.
#include <algorithm>
#include <cmath>

#include "evaluate/operations.hpp"
#include "noise/constants.hpp"
#include "noise/site.hpp"

namespace numoracle::noise {
namespace {

double step_at(double value, Format format) {
  const FormatInfo& facts = info(format);
  const int exponent = std::max(std::ilogb(finite_size(value)), facts.min_exponent);
  return facts.is_float ? std::ldexp(1.0, exponent + 1 - facts.precision) : 1;
}

// Rounding errors are not always random. Values that lie on the grid and are then scaled by 1.001
// all round back to where they were, and values below the normal range may all be lost. So members
// also lean as the real errors do, of the exact values and of an eager kernel's.
void add_real_errors(Disturbances& errors, const Cloud& operand, Conversion conversion) {
  const auto add = [&](const Array& values) {
    const Array rounded = evaluate::rounded(values, conversion);
    const Array lost = tabulated(values.shape(), [&](auto i) {
      const double error = rounded.data()[i] - values.data()[i];
      return std::isfinite(error) ? error : 0;
    });
    errors.push_back(bias_of(lost, ~static_cast<std::uint32_t>(conversion.format)));
  };
  add(operand.exact);
  if (operand.eager) {
    add(*operand.eager);
  }
}

// Members round their own values. A boundary that is within a kernel's reach is seldom within
// theirs, so near one their spread is raised to half a step. Integers, which may be indices, and
// the coarsest codes and scales cannot take noise in place of a step.
Disturbances cast_errors(const NodeSite& site) {
  const Cloud& operand = site.operands[0];
  const Conversion conversion = site.node.conversion();
  const FormatInfo& facts = info(conversion.format);
  const bool is_coarse = !facts.is_float || facts.precision < info(Format::e5m2).precision;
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
    const double range = high.data()[i] - low.data()[i];
    const double half_step = step_at(site.exact.data()[i], conversion.format) / 2;
    return !is_coarse && std::isfinite(range) ? half_step : unknown;
  });
  Disturbances errors{at_least(noise_of(sizes, operand.exact, facts.precision))};
  if (is_random) {
    const auto outward = [&](auto i) { return std::copysign(sizes.data()[i], high.data()[i]); };
    errors.push_back(bias_of(tabulated(sizes.shape(), outward), site.bias_kind(0)));
  }
  if (operand.eager && !is_coarse) {
    add_real_errors(errors, operand, conversion);
  }
  return errors;
}

}  // namespace

Disturbances optional_rounding_errors(const Cloud& operand, Conversion conversion) {
  const Array& values = operand.exact;
  const FormatInfo& facts = info(conversion.format);
  const bool is_nearest = rounds_to_nearest(conversion.rounding);
  const double unit = facts.is_float ? unit_roundoff(conversion.format) : 0;
  const double floor = facts.is_float ? smallest_subnormal(conversion.format) / 2 : 0.5;
  const Array noise = tabulated(values.shape(), [&](auto i) {
    const double value = values.data()[i];
    const double size = finite_size(value);
    const bool is_held = (value >= facts.lowest && value <= facts.max) ||
                         (std::isinf(value) && facts.has_infinity && !conversion.saturate);
    const double most = std::max(unit * size, is_nearest ? std::min(floor, size) : floor);
    return is_held ? (is_nearest ? 1 : 2) * rounding_share * most : unknown;
  });
  Disturbances errors{noise_of(noise, operand.eager_value(), facts.precision + near_key_bits)};
  if (is_nearest) {
    add_real_errors(errors, operand, conversion);
    return errors;
  }
  const auto kind = ~static_cast<std::uint32_t>(conversion.format);
  const auto outward = [&](auto i) { return std::copysign(2 * noise.data()[i], values.data()[i]); };
  errors.push_back(bias_of(tabulated(values.shape(), outward), kind));
  if (conversion.rounding == Rounding::up || conversion.rounding == Rounding::down) {
    errors.push_back(bias_of(noise, kind << 8));
  }
  return errors;
}

Disturbances mark_errors(const NodeSite& site) {
  if (site.node.op == ir::Op::cast) {
    return cast_errors(site);
  }
  if (is_optional_rounding(site.node)) {
    return optional_rounding_errors(site.operands[0], site.node.conversion());
  }
  if (const auto* declared = std::get_if<ir::Approximation>(&site.node.attributes)) {
    const Shape& shape = site.exact.shape();
    return bounded_errors(site, filled(shape, declared->relative),
                          filled(shape, declared->absolute));
  }
  return {};
}

}  // namespace numoracle::noise
