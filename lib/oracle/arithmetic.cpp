#include "oracle/arithmetic.hpp"

#include <algorithm>
#include <cmath>

namespace numoracle::oracle {
namespace {

FunctionBound listed_bound(std::string_view name, Format format, ir::Math math,
                           const Profile& profile) {
  const FunctionError error = listed_error(profile, name, format, math);
  const double ulp = 2 * unit_roundoff(format);  // An ulp is at most this share of a normal result.
  const double subnormal_ulp = std::max(smallest_subnormal(format), own_floor);
  return {.relative = error.ulp * ulp + error.relative + own_error,
          .relative_per_unit = error.ulp_per_unit * ulp,
          .absolute = error.absolute + std::max(error.ulp, 0.5) * subnormal_ulp,
          .absolute_per_unit = error.absolute_per_unit};
}

}  // namespace

DeclaredArithmetic arithmetic_of(Format format, ir::Math math, const Profile& profile) {
  const FormatInfo& facts = info(format);
  const bool flushes = math == ir::Math::fast && profile.fast_math_flushes && format != Format::f64;
  const double flush_below = flushes ? smallest_normal(Format::f32) : 0;
  if (!facts.is_float) {
    // A float that is compared, ranked or converted may be flushed all the same.
    return {{.flush_below = flush_below, .max = std::min(facts.max, 0x1p53)}, format, math};
  }
  return {{.unit = unit_roundoff(format) + own_error,
           .floor = std::max(smallest_subnormal(format) / 2, own_floor),
           .normal = smallest_normal(format),
           .subnormal = smallest_subnormal(format),
           .flush_below = flush_below,
           .max = facts.max,
           .spare_bits = info(Format::f64).precision - facts.precision},
          format,
          math};
}

DeclaredArithmetic ideal_arithmetic() {
  DeclaredArithmetic ideal{{.unit = own_error, .floor = own_floor, .max = info(Format::f64).max}};
  ideal.is_ideal = true;
  return ideal;
}

FunctionBound library_bound(std::string_view name, const DeclaredArithmetic& arithmetic,
                            const Profile& profile) {
  if (arithmetic.is_ideal) {
    return {};
  }
  const Format format = info(arithmetic.format).is_float ? arithmetic.format : Format::f32;
  const FunctionBound native = listed_bound(name, format, arithmetic.math, profile);
  if (format == Format::f32 || format == Format::f64) {
    return native;
  }
  // A narrow format has its own instruction, or else rounds the f32 result.
  const FunctionBound wide = listed_bound(name, Format::f32, arithmetic.math, profile);
  const double rounding = 1 + arithmetic.unit;
  return {
      .relative = std::max(native.relative, wide.relative * rounding + arithmetic.unit),
      .relative_per_unit = std::max(native.relative_per_unit, wide.relative_per_unit * rounding),
      .absolute = std::max(native.absolute, wide.absolute * rounding + arithmetic.floor),
      .absolute_per_unit = std::max(native.absolute_per_unit, wide.absolute_per_unit * rounding)};
}

double reciprocal_error(const DeclaredArithmetic& arithmetic, const Profile& profile) {
  return library_bound("divide", arithmetic, profile).relative;
}

// A factor within 1 ± r moves the exponent by at most r / (1 - r). Going through exp2 multiplies x
// by a rounded log2(e) and rounds the product, and both errors shift x in proportion to itself.
FunctionBound exponential_bound(const DeclaredArithmetic& arithmetic, const Profile& profile) {
  const FunctionBound natural = library_bound("exp", arithmetic, profile);
  const FunctionBound binary = library_bound("exp2", arithmetic, profile);
  const double relative = std::max(natural.relative, binary.relative);
  const double per_unit = std::max(natural.relative_per_unit, binary.relative_per_unit * log2e);
  constexpr double largest_argument = 745;  // Past it, e^x is out of range even in f64.
  const double headroom = 1 - std::min(relative + per_unit * largest_argument, 0.5);

  const double constant_error = std::abs(arithmetic.nearest(log2e) / log2e - 1);
  const double scaling = (arithmetic.unit + constant_error) * (1 + arithmetic.unit) +
                         binary.relative_per_unit * log2e / headroom;
  return {.shift = relative / headroom,
          .shift_per_unit = std::max(per_unit / headroom, scaling),
          .absolute = std::max(natural.absolute, binary.absolute)};
}

}  // namespace numoracle::oracle
