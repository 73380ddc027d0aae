#include "numeric/rounding.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "support/vectorised.hpp"

namespace numoracle {
namespace {

constexpr std::array<std::string_view, 7> rounding_names{
    "nearest", "zero", "away", "up", "down", "stochastic", "nearest_zero"};

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <Rounding mode>
[[gnu::always_inline]] inline void round_each(const double* values, double* rounded,
                                              std::size_t count, const RoundingGrid grid) {
  for (std::size_t i = 0; i < count; ++i) {
    rounded[i] = grid.with_infinities(values[i], grid.on_steps(values[i], mode));
  }
}

NUMORACLE_VECTORISED [[gnu::flatten]] void round_on_steps(const double* values, double* rounded,
                                                          std::size_t count,
                                                          const RoundingGrid& grid) {
  switch (grid.mode) {
    case Rounding::zero:
      return round_each<Rounding::zero>(values, rounded, count, grid);
    case Rounding::away:
      return round_each<Rounding::away>(values, rounded, count, grid);
    case Rounding::up:
      return round_each<Rounding::up>(values, rounded, count, grid);
    case Rounding::down:
      return round_each<Rounding::down>(values, rounded, count, grid);
    case Rounding::nearest_zero:
      return round_each<Rounding::nearest_zero>(values, rounded, count, grid);
    case Rounding::nearest:
    case Rounding::stochastic:
      return round_each<Rounding::nearest>(values, rounded, count, grid);
  }
}

}  // namespace

std::string_view name_of(Rounding rounding) {
  return rounding_names[static_cast<std::size_t>(rounding)];
}

std::optional<Rounding> parse_rounding(std::string_view name) {
  const auto* found = std::ranges::find(rounding_names, name);
  if (found == rounding_names.end()) {
    return std::nullopt;
  }
  return static_cast<Rounding>(found - rounding_names.begin());
}

Conversion default_conversion(Format format) {
  return {format, Rounding::nearest, info(format).saturates};
}

RoundingGrid grid_of(Conversion conversion) {
  const FormatInfo& format = info(conversion.format);
  const Rounding mode = conversion.rounding;
  const double beyond = format.has_infinity ? infinity : not_a_number;
  const bool clamps_below = conversion.saturate || conversion.format == Format::e8m0;
  // In IEEE 754, a finite value that is rounded toward zero never overflows.
  const bool stops_below = format.is_float && (mode == Rounding::zero || mode == Rounding::up);
  const bool stops_above = format.is_float && (mode == Rounding::zero || mode == Rounding::down);
  constexpr int beyond_every_range = 200;
  return {
      .mode = mode,
      .holds_every_f64 = conversion.format == Format::f64,
      .least_exponent = RoundingGrid::exponent_bias + format.min_exponent,
      .most_exponent = RoundingGrid::exponent_bias + (format.is_float ? beyond_every_range : 0),
      .step_shift = format.is_float ? format.precision - 1 : 0,
      .lowest = format.lowest,
      .max = format.max,
      .below = clamps_below || stops_below ? format.lowest : -beyond,
      .above = conversion.saturate || stops_above ? format.max : beyond,
      .negative_infinity = clamps_below ? format.lowest : -beyond,
      .positive_infinity = conversion.saturate ? format.max : beyond,
      .zero = format.has_negative_zero ? -0.0 : 0.0,
  };
}

double round_to(double value, Conversion conversion) {
  return conversion.format == Format::boolean ? value != 0 : grid_of(conversion)(value);
}

double round_to(double value, Format format) {
  return round_to(value, default_conversion(format));
}

void round_to(std::span<const double> values, std::span<double> rounded, Conversion conversion) {
  if (conversion.format == Format::boolean) {
    std::ranges::transform(values, rounded.begin(), [](double value) { return value != 0; });
  } else {
    round_to(values, rounded, grid_of(conversion));
  }
}

void round_to(std::span<const double> values, std::span<double> rounded, const RoundingGrid& grid) {
  if (grid.holds_every_f64) {
    std::ranges::transform(values, rounded.begin(), grid);
  } else {
    round_on_steps(values.data(), rounded.data(), values.size(), grid);
  }
}

double ordinal(double value, Format format) {
  const FormatInfo& facts = info(format);
  if (!facts.is_float || std::isnan(value)) {
    return value;
  }
  if (std::isinf(value)) {
    return std::copysign(ordinal(facts.max, format) + 1, value);
  }
  const int exponent = std::max(std::ilogb(value), facts.min_exponent);
  const double steps = std::ldexp(std::abs(value), facts.precision - 1 - exponent);
  return std::copysign(std::ldexp(exponent - facts.min_exponent, facts.precision - 1) + steps,
                       value);
}

}  // namespace numoracle
