// Rounds real values to a format.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "numeric/format.hpp"
#include "numeric/grid.hpp"

namespace numoracle {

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

// Rounds to nearest, and saturates if the format does so by default.
Conversion default_conversion(Format format);

// The format must not be boolean, whose conversion is a comparison with zero.
RoundingGrid grid_of(Conversion conversion);

// Rounding is monotone wherever the result is not NaN. NaN stays NaN in every format; see encode().
double round_to(double value, Conversion conversion);
double round_to(double value, Format format);

// These two are vectorised. `rounded` may be `values`.
void round_to(std::span<const double> values, std::span<double> rounded, Conversion conversion);
void round_to(std::span<const double> values, std::span<double> rounded, const RoundingGrid& grid);

// Returns the position of a value among those of its format. Neighbours differ by 1, and both zeros
// are 0.
double ordinal(double value, Format format);

}  // namespace numoracle
