#include "numeric/format.hpp"

#include <array>
#include <cfloat>
#include <cmath>
#include <utility>

namespace numoracle {
namespace {

enum Special { neither, nan_only, nan_for_negative_zero, infinity_and_nan };

constexpr FormatInfo real(std::string_view name, std::size_t bytes, int precision, int min_exponent,
                          double max, Special special) {
  const bool has_infinity = special == infinity_and_nan;
  return {name,
          bytes,
          true,
          precision,
          min_exponent,
          -max,
          max,
          has_infinity,
          special != neither,
          !has_infinity,
          special != nan_for_negative_zero};
}

constexpr FormatInfo integer(std::string_view name, std::size_t bytes, double lowest, double max) {
  return {name, bytes, false, 0, 0, lowest, max, false, false, true, false};
}

// The rows are in the order of Format.
constexpr std::array formats{
    real("f64", 8, 53, -1022, DBL_MAX, infinity_and_nan),
    real("f32", 4, 24, -126, 0x1.fffffep127, infinity_and_nan),
    real("tf32", 4, 11, -126, 0x1.ffcp127, infinity_and_nan),
    real("bf16", 2, 8, -126, 0x1.fep127, infinity_and_nan),
    real("f16", 2, 11, -14, 65504, infinity_and_nan),
    real("e4m3", 1, 4, -6, 448, nan_only),
    real("e5m2", 1, 3, -14, 57344, infinity_and_nan),
    real("e4m3fnuz", 1, 4, -7, 240, nan_for_negative_zero),
    real("e5m2fnuz", 1, 3, -15, 57344, nan_for_negative_zero),
    real("e2m1", 1, 2, 0, 6, neither),
    // This format has only powers of two: no sign and no zero.
    FormatInfo{"e8m0", 1, true, 1, -127, 0x1p-127, 0x1p127, false, true, true, false},
    integer("i8", 1, -128, 127),
    integer("u8", 1, 0, 255),
    integer("i32", 4, -0x1p31, 0x1p31 - 1),
    integer("i64", 8, -0x1p63, 0x1p63 - 1024),  // An f64 holds no larger i64.
    integer("bool", 1, 0, 1),
};

constexpr std::pair<std::string_view, Format> aliases[] = {
    {"float64", Format::f64},
    {"fp64", Format::f64},
    {"double", Format::f64},
    {"float32", Format::f32},
    {"fp32", Format::f32},
    {"float", Format::f32},
    {"bfloat16", Format::bf16},
    {"float16", Format::f16},
    {"fp16", Format::f16},
    {"half", Format::f16},
    {"float8_e4m3fn", Format::e4m3},
    {"e4m3fn", Format::e4m3},
    {"fp8_e4m3", Format::e4m3},
    {"float8_e5m2", Format::e5m2},
    {"fp8_e5m2", Format::e5m2},
    {"float4_e2m1fn", Format::e2m1},
    {"fp4_e2m1", Format::e2m1},
    {"float8_e8m0fnu", Format::e8m0},
    {"ue8m0", Format::e8m0},
    {"int8", Format::i8},
    {"uint8", Format::u8},
    {"int32", Format::i32},
    {"int64", Format::i64},
    {"float8_e4m3fnuz", Format::e4m3fnuz},
    {"float8_e5m2fnuz", Format::e5m2fnuz},
};

}  // namespace

const FormatInfo& info(Format format) {
  return formats[static_cast<std::size_t>(format)];
}

std::string_view name_of(Format format) {
  return info(format).name;
}

std::optional<Format> parse_format(std::string_view name) {
  for (std::size_t i = 0; i < formats.size(); ++i) {
    if (formats[i].name == name) {
      return static_cast<Format>(i);
    }
  }
  for (const auto& [alias, format] : aliases) {
    if (alias == name) {
      return format;
    }
  }
  return std::nullopt;
}

std::vector<std::string> format_names() {
  std::vector<std::string> names;
  names.reserve(formats.size());
  for (const FormatInfo& format : formats) {
    names.emplace_back(format.name);
  }
  return names;
}

double unit_roundoff(Format format) {
  return std::ldexp(1.0, -info(format).precision);
}

double smallest_normal(Format format) {
  return std::ldexp(1.0, info(format).min_exponent);
}

double smallest_subnormal(Format format) {
  return std::ldexp(1.0, info(format).min_exponent - info(format).precision + 1);
}

}  // namespace numoracle
