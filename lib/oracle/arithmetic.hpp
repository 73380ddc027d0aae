// What one operation in a working format may do to its exact result.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "oracle/interval.hpp"
#include "oracle/profile.hpp"

namespace numoracle::oracle {

struct Arithmetic {
  Format format = Format::f64;
  ir::Math math = ir::Math::precise;
  bool is_ideal = false;  // Nothing rounds, and library functions are exact.

  double unit = 0;         // The relative error of a rounding, with the oracle's own.
  double floor = 0;        // The absolute error of a rounding below `normal`.
  double normal = 0;       // The smallest normal number.
  double subnormal = 0;    // The step between those below it.
  double flush_below = 0;  // Smaller magnitudes may become zero.
  double max = 0;
  int spare_bits = 0;  // The low bits of an f64 that the format lacks.

  // To nearest, ties to even, with no regard for overflow.
  double nearest(double x) const {
    const auto bits = std::bit_cast<std::uint64_t>(x);
    const std::uint64_t spare = (std::uint64_t{1} << spare_bits) - 1;
    const std::uint64_t odd = (bits >> spare_bits) & spare & 1;
    const auto in_normal_range = std::bit_cast<double>((bits + (spare >> 1) + odd) & ~spare);
    const double shift = 0x1.8p52 * subnormal;  // Its own last place is that step.
    return std::abs(x) < normal ? (x + shift) - shift : in_normal_range;
  }

  Interval flushed(Interval x) const { return or_zero(x, flush_below); }

  // The result of an operation whose exact result lies in `x`.
  //
  // In general a rounding errs by unit·|x| + floor. Where the exact result is one known number the
  // kernel either keeps it or rounds it, so the error is the actual one, and often none. That
  // holds for a 16-bit format only if a detour through f32 changes nothing.
  Interval rounded(Interval x) const {
    constexpr int f32_spare_bits = 29;
    const bool survives_f32 = static_cast<double>(static_cast<float>(x.lo)) == x.lo;
    const bool is_known = both(x.lo == x.hi, either(spare_bits <= f32_spare_bits, survives_f32));
    const double kept = nearest(x.lo);
    const Interval general = widened(x, unit, floor);
    return flushed(
        {is_known ? smaller(x.lo, kept) : general.lo, is_known ? larger(x.hi, kept) : general.hi});
  }

  // A bound on the error of rounding any value of `x`.
  double error(Interval x) const { return unit * magnitude(x) + floor + flush_below; }
};

// Integer formats are exact within their range.
Arithmetic arithmetic_of(Format format, ir::Math math, const Profile& profile);
Arithmetic ideal_arithmetic();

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
};

// The profile's entry for a library function.
FunctionBound library_bound(std::string_view name, const Arithmetic& arithmetic,
                            const Profile& profile);

// The relative error of 1/x. With one more rounding it covers a division too.
double reciprocal_error(const Arithmetic& arithmetic, const Profile& profile);

// e^x through either `exp` or `exp2`, with every relative error written as a shift of x.
FunctionBound exponential_bound(const Arithmetic& arithmetic, const Profile& profile);

}  // namespace numoracle::oracle
