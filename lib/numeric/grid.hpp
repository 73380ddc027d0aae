// Rounds one f64 to the values of a format. This header is freestanding, since the rules of the
// calculus use it.
#pragma once

#include "numeric/freestanding.hpp"

namespace numoracle {

// `nearest` breaks ties to even, `away` away from zero and `nearest_zero` toward it. `stochastic`
// may go either way; where one value is wanted, it rounds to nearest.
enum class Rounding { nearest, zero, away, up, down, stochastic, nearest_zero };

inline bool rounds_to_nearest(Rounding mode) {
  return mode == Rounding::nearest || mode == Rounding::away || mode == Rounding::nearest_zero;
}

inline double rounded_to_whole(double value, Rounding mode) {
  switch (mode) {
    case Rounding::zero:
      return trunc(value);
    case Rounding::up:
      return ceil(value);
    case Rounding::down:
      return floor(value);
    case Rounding::away:
      // This adds the largest f64 below one half. With a half itself, that value would round up.
      return trunc(value + copysign(0x1.fffffffffffffp-2, value));
    case Rounding::nearest_zero: {
      const double whole = trunc(value);
      return fabs(value - whole) > 0.5 ? whole + copysign(1.0, value) : whole;
    }
    case Rounding::nearest:
    case Rounding::stochastic:
      break;
  }
  return rint(value);
}

// One conversion, as numbers. A format's values are multiples of a step that follows the exponent
// within limits, and an integer format is the case where those limits coincide.
struct RoundingGrid {
  static constexpr long long exponent_bias = 1023;

  Rounding mode = Rounding::nearest;
  bool holds_every_f64 = false;  // If true, the conversion at most clamps an infinity.
  long long least_exponent = 0;  // Both limits are biased, as in an f64.
  long long most_exponent = 0;
  long long step_shift = 0;  // A value's step has an exponent that is this much lower than its own.
  double lowest = 0;
  double max = 0;
  double below = 0;  // A finite value beyond the range becomes one of these two.
  double above = 0;
  double negative_infinity = 0;  // An infinity becomes one of these two.
  double positive_infinity = 0;
  double zero = 0;  // This is added last: +0 turns -0 into +0, and -0 changes nothing.

  double operator()(double value) const {
    return with_infinities(value, holds_every_f64 ? value : on_steps(value, mode));
  }

  // A loop that passes a constant for `direction` vectorises.
  double on_steps(double value, Rounding direction) const {
    const auto exponent =
        static_cast<long long>(bits_of_double(value) << 1 >> (double_fraction_bits + 1));
    const long long raised = exponent < least_exponent ? least_exponent : exponent;
    const long long step_exponent = (most_exponent < raised ? most_exponent : raised) - step_shift;
    const double step = double_of_bits(step_exponent << double_fraction_bits);
    const double inverse =
        double_of_bits((2 * exponent_bias - step_exponent) << double_fraction_bits);
    const double on_grid = rounded_to_whole(value * inverse, direction) * step + zero;
    const double capped = on_grid > max ? above : on_grid;
    return on_grid < lowest ? below : capped;
  }

  double with_infinities(double value, double rounded) const {
    const double result = value == double_infinity ? positive_infinity : rounded;
    return value == -double_infinity ? negative_infinity : result;
  }
};

}  // namespace numoracle
