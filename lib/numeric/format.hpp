// The number formats, and the facts about each.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace numoracle {

// tf32 is stored as an f32, and e2m1 in the low half of a byte. The fnuz formats are AMD's FP8,
// which has no infinity and keeps NaN where -0 would be.
enum class Format {
  f64,
  f32,
  tf32,
  bf16,
  f16,
  e4m3,
  e5m2,
  e4m3fnuz,
  e5m2fnuz,
  e2m1,
  e8m0,
  i8,
  u8,
  i32,
  i64,
  boolean
};

struct FormatInfo {
  std::string_view name;
  std::size_t bytes;
  bool is_float;
  int precision;     // A float has this many significant bits, the implicit one included.
  int min_exponent;  // The smallest normal float is 2 to this power.
  double lowest;     // The finite values run from `lowest` to `max`.
  double max;
  bool has_infinity;
  bool has_nan;
  bool saturates;  // If true, a conversion clamps unless told otherwise.
  bool has_negative_zero;
};

const FormatInfo& info(Format format);
std::string_view name_of(Format format);

// This takes the usual aliases too, such as "bfloat16" and "float8_e4m3fn".
std::optional<Format> parse_format(std::string_view name);
std::vector<std::string> format_names();

// For a float format, these give 2^-precision, 2^min_exponent, and the step between subnormals.
double unit_roundoff(Format format);
double smallest_normal(Format format);
double smallest_subnormal(Format format);

}  // namespace numoracle
