// What one operation in a working format may do to its exact result.
#pragma once

#include "calculus/interval.hpp"

namespace numoracle::calculus {

// A working format and a math mode, as numbers. An integer format is exact within its range.
struct Arithmetic {
  double unit = 0;         // A rounding errs by this share of its result, own_error included.
  double floor = 0;        // A rounding below `normal` errs by this much.
  double normal = 0;       // This is the smallest normal number.
  double subnormal = 0;    // The numbers below `normal` are this far apart.
  double flush_below = 0;  // Smaller magnitudes may become zero.
  double max = 0;
  int spare_bits = 0;  // The format lacks this many of the low bits of an f64.

  // Rounds to nearest with ties to even, with no regard for overflow.
  double nearest(double x) const {
    const DoubleBits bits = bits_of_double(x);
    const DoubleBits spare = (DoubleBits{1} << spare_bits) - 1;
    const DoubleBits odd = (bits >> spare_bits) & spare & 1;
    const double in_normal_range = double_of_bits((bits + (spare >> 1) + odd) & ~spare);
    const double shift = 0x1.8p52 * subnormal;  // The last place of this number is `subnormal`.
    return fabs(x) < normal ? (x + shift) - shift : in_normal_range;
  }

  Interval flushed(Interval x) const { return or_zero(x, flush_below); }

  // Bounds the result of an operation whose exact result lies in `x`.
  //
  // In general a rounding errs by unit·|x| + floor. Where the exact result is one known number the
  // kernel either keeps it or rounds it, so the error is the actual one, and often none. That
  // holds for a 16-bit format only if a detour through f32 changes nothing.
  Interval rounded(Interval x) const {
    constexpr int f32_spare_bits = 29;
    const bool survives_f32 = through_f32(x.lo) == x.lo;
    const bool is_known = both(x.lo == x.hi, either(spare_bits <= f32_spare_bits, survives_f32));
    const double kept = nearest(x.lo);
    const Interval general = widened(x, unit, floor);
    return flushed(
        {is_known ? smaller(x.lo, kept) : general.lo, is_known ? larger(x.hi, kept) : general.hi});
  }

  // Adds what the values of `x` become if they are rounded. Rounding is monotone. A narrow format's
  // result may be computed in f32, and then either kept there or converted.
  //
  // The interval of any value that may be kept wider than its format must hold this much, because
  // doubling a value and adding zero to it count as exact, and yet they round one that was wide.
  Interval or_rounded(Interval x) const {
    const Interval wide = or_in_f32(x);
    return hull({nearest(wide.lo), nearest(wide.hi)}, wide);
  }

  // Bounds a result at the end of the range, where rounded() is too coarse to tell that the lowest
  // number plus a small one stays finite.
  Interval rounded_at_edge(Origin origin, Interval exact) const {
    const Interval wide = or_in_f32(exact);
    const bool is_kept = unit > 0 && magnitude({nearest(wide.lo), nearest(wide.hi)}) <= max;
    return is_kept ? flushed(or_rounded(exact)) : origin.lost(Loss::range);
  }

  // Returns how many multiples of a power of two the format holds in a row, from zero.
  double whole_numbers() const { return ldexp(1.0, double_fraction_bits + 1 - spare_bits); }

  // Bounds the error of rounding any value of `x`.
  double error(Interval x) const { return unit * magnitude(x) + floor + flush_below; }

 private:
  static double through_f32(double x) { return static_cast<float>(x); }

  Interval or_in_f32(Interval x) const {
    constexpr double f32_max = 0x1.fffffep127;
    const Interval wide = hull({through_f32(x.lo), through_f32(x.hi)}, x);
    return {max <= f32_max ? wide.lo : x.lo, max <= f32_max ? wide.hi : x.hi};
  }
};

// How far a computed function may stray. It is f(x + s), off by r·|f| + a, where
//   |s| <= shift + shift_per_unit·|x|,
//   r = relative + relative_per_unit·|x|,
//   a = absolute + absolute_per_unit·|x|.
struct FunctionBound {
  double shift = 0;
  double shift_per_unit = 0;
  double relative = own_error;
  double relative_per_unit = 0;
  double absolute = 0;
  double absolute_per_unit = 0;
  double zero_below = -infinity;  // Below this argument the result may also be zero.

  // Both take the magnitude of x.
  double shift_at(double argument) const { return shift + shift_per_unit * argument; }
  double error_at(double argument, double value) const {
    return (relative + relative_per_unit * argument) * fabs(value) + absolute +
           absolute_per_unit * argument;
  }
};

}  // namespace numoracle::calculus
