#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "numeric/encoding.hpp"
#include "numeric/rounding.hpp"
#include "numeric/shape.hpp"
#include "support/error.hpp"
#include "testing.hpp"

using namespace numoracle;

namespace {

struct Layout {
  Format format;
  int exponent_bits;
  int fraction_bits;
  std::uint64_t largest_code;
};

constexpr Layout layouts[] = {{Format::bf16, 8, 7, 0x7F7F}, {Format::f16, 5, 10, 0x7BFF},
                              {Format::e4m3, 4, 3, 0x7E},   {Format::e5m2, 5, 2, 0x7B},
                              {Format::e2m1, 2, 1, 7},      {Format::tf32, 8, 10, 0x3FBFF}};

// The value of a code without its sign, from the definition of a binary float.
double by_definition(const Layout& layout, std::uint64_t code) {
  const int bias = (1 << (layout.exponent_bits - 1)) - 1;
  const auto exponent = static_cast<int>(code >> layout.fraction_bits);
  const double fraction = std::ldexp(code % (1U << layout.fraction_bits), -layout.fraction_bits);
  return exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
}

// How many of the points from `low` to `high`, two neighbours, some mode rounds wrongly.
int misrounded(Format format, double low, double high, bool low_is_even) {
  const double middle = (low + high) / 2;
  int wrong = 0;
  for (const double x : {low, std::nextafter(low, high), std::nextafter(middle, low), middle,
                         std::nextafter(middle, high), std::nextafter(high, low)}) {
    const double up = x == low ? low : high;
    const double away = x < middle ? low : high;
    const double even = x == middle && low_is_even ? low : away;
    const auto check = [&](Rounding mode, double positive, double negative) {
      wrong += round_to(x, {format, mode, false}) == positive ? 0 : 1;
      wrong += round_to(-x, {format, mode, false}) == -negative ? 0 : 1;
    };
    check(Rounding::nearest, even, even);
    check(Rounding::away, away, away);
    check(Rounding::nearest_zero, x == middle ? low : away, x == middle ? low : away);
    check(Rounding::zero, low, low);
    check(Rounding::up, up, low);
    check(Rounding::down, low, up);
  }
  return wrong;
}

}  // namespace

TEST_CASE("every code of every small float decodes, encodes and rounds by its definition") {
  for (const Layout& layout : layouts) {
    INFO(name_of(layout.format));
    const int shift = layout.format == Format::tf32 ? 13 : 0;
    const std::uint64_t sign = 1U << (layout.exponent_bits + layout.fraction_bits + shift);
    int wrong = 0;
    for (std::uint64_t code = 0; code <= layout.largest_code; ++code) {
      const double value = by_definition(layout, code);
      const std::uint64_t bits = code << shift;
      const bool right =
          decode(bits, layout.format) == value && decode(bits | sign, layout.format) == -value &&
          encode(value, layout.format) == bits && encode(-value, layout.format) == (bits | sign) &&
          ordinal(-value, layout.format) == -static_cast<double>(code);
      wrong += right ? 0 : 1;
      if (code < layout.largest_code) {
        wrong += misrounded(layout.format, value, by_definition(layout, code + 1), code % 2 == 0);
      }
    }
    CHECK(wrong == 0);
    CHECK(info(layout.format).max == by_definition(layout, layout.largest_code));
  }
}

TEST_CASE("a fnuz format has a bias that is one higher, and NaN in the place of -0") {
  for (const Layout& layout :
       {Layout{Format::e4m3fnuz, 4, 3, 0x7F}, Layout{Format::e5m2fnuz, 5, 2, 0x7F}}) {
    INFO(name_of(layout.format));
    int wrong = 0;
    for (std::uint64_t code = 1; code <= layout.largest_code; ++code) {
      const double value = by_definition(layout, code) / 2;
      const bool right = decode(code, layout.format) == value &&
                         encode(value, layout.format) == code &&
                         decode(code | 0x80, layout.format) == -value &&
                         encode(-value, layout.format) == (code | 0x80);
      wrong += right ? 0 : 1;
      wrong += misrounded(layout.format, by_definition(layout, code - 1) / 2, value, code % 2 == 1);
    }
    CHECK(wrong == 0);
    CHECK(round_to(INFINITY, layout.format) == by_definition(layout, layout.largest_code) / 2);
    CHECK(std::isnan(decode(0x80, layout.format)));
    CHECK(encode(round_to(1e9, {layout.format, Rounding::nearest, false}), layout.format) == 0x80);
    CHECK(encode(round_to(-1e-9, layout.format), layout.format) == 0);
  }
}

TEST_CASE("rounding to f32 agrees with the processor") {
  std::mt19937_64 random(1);
  std::vector<double> values(100000);
  for (double& value : values) {
    value = std::ldexp(static_cast<std::int32_t>(random()), static_cast<int>(random() % 300) - 190);
  }
  std::vector<double> rounded(values.size());
  round_to(values, rounded, default_conversion(Format::f32));
  CHECK(std::ranges::equal(values, rounded, [](float a, double b) { return a == b; }));
}

TEST_CASE("an overflow saturates, stops or goes on as the conversion says") {
  CHECK(round_to(65519.9, Format::f16) == 65504);
  CHECK(round_to(65520, Format::f16) == INFINITY);
  CHECK(round_to(1e300, {Format::f16, Rounding::zero, false}) == 65504);
  CHECK(round_to(-1e300, {Format::f16, Rounding::down, false}) == -INFINITY);
  CHECK(round_to(INFINITY, {Format::f16, Rounding::zero, false}) == INFINITY);
  CHECK(round_to(-INFINITY, Format::e4m3) == -448);
  CHECK(round_to(464, {Format::e4m3, Rounding::nearest, false}) == 448);
  CHECK(std::isnan(round_to(465, {Format::e4m3, Rounding::nearest, false})));
  CHECK(round_to(-200, Format::i8) == -128);
  CHECK(round_to(2.5, Format::i8) == 2);
  CHECK(round_to(-2.5, {Format::i8, Rounding::away, true}) == -3);
}

TEST_CASE("special codes keep their meaning") {
  CHECK(decode(0xFC00, Format::f16) == -INFINITY);
  CHECK(encode(-INFINITY, Format::e5m2) == 0xFC);
  CHECK(std::isnan(decode(0x7C01, Format::f16)));
  CHECK(std::isnan(decode(0xFF, Format::e4m3)));
  CHECK(std::isnan(decode(0xFF, Format::e8m0)));
  CHECK(decode(encode(NAN, Format::e2m1), Format::e2m1) == 6);
  CHECK(encode(NAN, Format::i32) == 0);
  CHECK(round_to(0, Format::e8m0) == 0x1p-127);
  for (int code = 0; code < 254; ++code) {
    const double value = std::ldexp(1, code - 127);
    CHECK(decode(code, Format::e8m0) == value);
    CHECK(encode(round_to(value * 1.9, {Format::e8m0, Rounding::down}), Format::e8m0) == code + 0U);
    CHECK(round_to(value * 1.1, {Format::e8m0, Rounding::up}) == 2 * value);
  }
}

TEST_CASE("a shape past the limits is refused") {
  CHECK(element_count({3, 0, 5}) == 0);
  CHECK_THROWS_AS(element_count({1 << 20, 0, 1 << 20}), InputError);
  CHECK_THROWS_AS(element_count({-1}), InputError);
  CHECK_THROWS_AS(element_count(Shape(9, 1)), InputError);
}
