// Rounding real values to a format.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "numeric/format.hpp"

namespace numoracle {

// `nearest` breaks ties to even, `away` away from zero and `nearest_zero` toward it. `stochastic`
// may go either way; where one value is wanted, it rounds to nearest.
enum class Rounding { nearest, zero, away, up, down, stochastic, nearest_zero };

std::string_view name_of(Rounding rounding);
std::optional<Rounding> parse_rounding(std::string_view name);

struct Conversion {
  Format format = Format::f32;
  Rounding rounding = Rounding::nearest;
  // Clamps to the finite range, infinities too. Without it an overflow follows IEEE 754, and gives
  // NaN where that calls for an infinity that the format lacks.
  bool saturate = false;

  bool operator==(const Conversion&) const = default;
};

// To nearest, saturating if the format does so by default.
Conversion default_conversion(Format format);

// Monotone wherever the result is not NaN. NaN stays NaN in every format; see encode().
double round_to(double value, Conversion conversion);
double round_to(double value, Format format);

// Vectorised. `rounded` may be `values`.
void round_to(std::span<const double> values, std::span<double> rounded, Conversion conversion);

// The position of a value among those of its format: neighbours differ by 1, and both zeros are 0.
double ordinal(double value, Format format);

}  // namespace numoracle
