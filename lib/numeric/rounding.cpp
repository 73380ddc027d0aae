#include "numeric/rounding.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "support/vectorised.hpp"

namespace numoracle {
namespace {

constexpr std::array<std::string_view, 7> rounding_names{
    "nearest", "zero", "away", "up", "down", "stochastic", "nearest_zero"};

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr int fraction_bits = 52;
constexpr std::int64_t exponent_bias = 1023;

// A format's values as multiples of a step that follows the exponent, within limits. An integer
// format is the case where the limits coincide.
struct Grid {
  std::int64_t least_exponent;  // Both biased, as in an f64.
  std::int64_t most_exponent;
  std::int64_t step_shift;  // From a value's exponent down to that of its step.
  double lowest;
  double max;
  double below;  // What a finite value beyond each end becomes.
  double above;
  double negative_infinity;
  double positive_infinity;
  double zero;  // Added last: +0 turns -0 into +0, and -0 changes nothing.
};

Grid grid_of(Conversion conversion) {
  const FormatInfo& format = info(conversion.format);
  const Rounding mode = conversion.rounding;
  const double beyond = format.has_infinity ? infinity : not_a_number;
  const bool clamps_below = conversion.saturate || conversion.format == Format::e8m0;
  // IEEE 754: a finite value that is rounded toward zero never overflows.
  const bool stops_below = format.is_float && (mode == Rounding::zero || mode == Rounding::up);
  const bool stops_above = format.is_float && (mode == Rounding::zero || mode == Rounding::down);
  constexpr std::int64_t beyond_every_range = 200;
  return {
      .least_exponent = exponent_bias + format.min_exponent,
      .most_exponent = exponent_bias + (format.is_float ? beyond_every_range : 0),
      .step_shift = format.is_float ? format.precision - 1 : 0,
      .lowest = format.lowest,
      .max = format.max,
      .below = clamps_below || stops_below ? format.lowest : -beyond,
      .above = conversion.saturate || stops_above ? format.max : beyond,
      .negative_infinity = clamps_below ? format.lowest : -beyond,
      .positive_infinity = conversion.saturate ? format.max : beyond,
      .zero = format.is_float ? -0.0 : 0.0,
  };
}

template <Rounding mode>
[[gnu::always_inline]] inline double to_integer(double value) {
  if constexpr (mode == Rounding::zero) {
    return std::trunc(value);
  } else if constexpr (mode == Rounding::up) {
    return std::ceil(value);
  } else if constexpr (mode == Rounding::down) {
    return std::floor(value);
  } else if constexpr (mode == Rounding::away) {
    // The largest f64 below one half: with a half itself, that very value would round up.
    return std::trunc(value + std::copysign(0x1.fffffffffffffp-2, value));
  } else if constexpr (mode == Rounding::nearest_zero) {
    const double whole = std::trunc(value);
    return std::abs(value - whole) > 0.5 ? whole + std::copysign(1.0, value) : whole;
  } else {
    return std::rint(value);
  }
}

template <Rounding mode>
[[gnu::always_inline]] inline void round_each(const double* values, double* rounded,
                                              std::size_t count, const Grid grid) {
  for (std::size_t i = 0; i < count; ++i) {
    const double value = values[i];
    const auto exponent =
        static_cast<std::int64_t>(std::bit_cast<std::uint64_t>(value) << 1 >> (fraction_bits + 1));
    const std::int64_t step_exponent =
        std::min(std::max(exponent, grid.least_exponent), grid.most_exponent) - grid.step_shift;
    const auto step = std::bit_cast<double>(step_exponent << fraction_bits);
    const auto inverse =
        std::bit_cast<double>((2 * exponent_bias - step_exponent) << fraction_bits);
    const double on_grid = to_integer<mode>(value * inverse) * step + grid.zero;
    double result = on_grid > grid.max ? grid.above : on_grid;
    result = on_grid < grid.lowest ? grid.below : result;
    result = value == infinity ? grid.positive_infinity : result;
    rounded[i] = value == -infinity ? grid.negative_infinity : result;
  }
}

NUMORACLE_VECTORISED
void round_on_grid(const double* values, double* rounded, std::size_t count, const Grid& grid,
                   Rounding mode) {
  switch (mode) {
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

double round_to(double value, Conversion conversion) {
  round_to({&value, 1}, {&value, 1}, conversion);
  return value;
}

double round_to(double value, Format format) {
  return round_to(value, default_conversion(format));
}

void round_to(std::span<const double> values, std::span<double> rounded, Conversion conversion) {
  if (conversion.format == Format::f64) {
    const double limit = conversion.saturate ? info(Format::f64).max : infinity;
    std::ranges::transform(values, rounded.begin(),
                           [=](double value) { return std::clamp(value, -limit, limit); });
  } else if (conversion.format == Format::boolean) {
    std::ranges::transform(values, rounded.begin(), [](double value) { return value != 0; });
  } else {
    round_on_grid(values.data(), rounded.data(), values.size(), grid_of(conversion),
                  conversion.rounding);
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
