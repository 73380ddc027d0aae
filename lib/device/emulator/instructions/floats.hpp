// Implements the GPU's floating-point conventions, on one lane and without branches.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "device/emulator/lanes.hpp"
#include "numeric/format.hpp"

namespace numoracle::device::emulator {

inline constexpr u32 sign_bit = 0x80000000;
inline constexpr u32 infinity_bits = 0x7f800000;
inline constexpr u32 canonical_nan = 0x7fffffff;

inline u32 bits_of(float value) {
  return std::bit_cast<u32>(value);
}

inline float float_of(u32 bits) {
  return std::bit_cast<float>(bits);
}

// `kept` holds the bits that a subnormal keeps: all of them, or under .ftz the sign alone.
inline float flushed(float value, u32 kept) {
  const u32 bits = bits_of(value);
  return float_of((bits & infinity_bits) == 0 ? bits & kept : bits);
}

// Finishes the result of an f32 operation, in which any NaN is the canonical one.
inline float finished(float value, u32 kept) {
  return std::isnan(value) ? float_of(canonical_nan) : flushed(value, kept);
}

// An f64 keeps its subnormals, and a NaN its payload.
inline double flushed(double value, u32 /*kept*/) {
  return value;
}

inline double finished(double value, u32 /*kept*/) {
  return value;
}

// Truncates, and sets the last bit if anything was lost. Rounding this to a format of at most 22
// bits gives what rounding `value` would.
template <typename Wide>
float rounded_to_odd(Wide value) {
  const auto nearest = static_cast<float>(value);
  const Wide back = nearest;
  const u32 truncated = bits_of(nearest) - (std::abs(back) > std::abs(value) ? 1 : 0);
  return float_of(truncated | (back != value ? 1 : 0));
}

struct SmallFloat {
  u32 exponent_bits;
  u32 fraction_bits;
  bool has_infinity = true;

  constexpr u32 bits() const { return 1 + exponent_bits + fraction_bits; }
  constexpr u32 sign() const { return 1U << (bits() - 1); }
  constexpr u32 nan() const { return sign() - 1; }
  constexpr u32 exponent_mask() const { return nan() >> fraction_bits << fraction_bits; }
  constexpr u32 largest() const { return has_infinity ? exponent_mask() - 1 : nan() - 1; }
  // Adding this to an exponent field gives an f32's.
  constexpr s32 rebias() const { return 128 - (1 << (exponent_bits - 1)); }
};

constexpr SmallFloat layout_of(Format format) {
  switch (format) {
    case Format::f16:
      return {5, 10};
    case Format::bf16:
      return {8, 7};
    case Format::e4m3:
      return {4, 3, false};
    case Format::e5m2:
      return {5, 2};
    default:
      return {8, 10};  // This is tf32, without its padding.
  }
}

// This is exact. It ignores the bits above the code.
template <Format format>
float widened(u32 code) {
  constexpr SmallFloat layout = layout_of(format);
  if constexpr (layout.rebias() == 0) {
    return float_of(code << (32 - layout.bits()));
  } else {
    constexpr float step = std::bit_cast<float>((layout.rebias() + 1 - layout.fraction_bits) << 23);
    const u32 magnitude = code & layout.nan();
    const u32 normal = (magnitude << (23 - layout.fraction_bits)) + (layout.rebias() << 23);
    const u32 subnormal = bits_of(static_cast<float>(static_cast<s32>(magnitude)) * step);
    const u32 finite = magnitude >> layout.fraction_bits == 0 ? subnormal : normal;
    const u32 sign = (code << (32 - layout.bits())) & sign_bit;
    const u32 number = (magnitude > layout.largest() ? infinity_bits : finite) | sign;
    const u32 last_number = layout.largest() + (layout.has_infinity ? 1 : 0);
    return float_of(magnitude > last_number ? canonical_nan : number);
  }
}

// These are in the order of PTX's .rn, .rz, .rm, .rp and .rna.
enum class Round : u32 { nearest, zero, down, up, away };

// `saturates` is all ones for .satfinite, and otherwise zero.
template <Format format>
u32 narrowed(float value, Round round = Round::nearest, u32 saturates = 0) {
  constexpr SmallFloat layout = layout_of(format);
  const u32 magnitude = bits_of(value) & ~sign_bit;
  const u32 negative = truth(bits_of(value) >= sign_bit);
  const s32 exponent = std::max(static_cast<s32>(magnitude >> 23), 1);
  const u32 significand = magnitude - ((exponent - 1) << 23);
  // This counts from the binade of the smallest normal number.
  const s32 binade = exponent - layout.rebias() - 1;
  const u32 dropped = std::min<s32>(23 - layout.fraction_bits + std::max(-binade, 0), 26);

  const u32 outward =
      (truth(round == Round::down) & negative) | (truth(round == Round::up) & ~negative);
  const u32 to_nearest = truth(round == Round::nearest) | truth(round == Round::away);
  const u32 below_unit = (1U << dropped) - 1;
  const u32 tie_goes_up = ((significand >> dropped) | truth(round == Round::away)) & 1;
  const u32 bias = (((below_unit >> 1) + tie_goes_up) & to_nearest) | (below_unit & outward);
  const u32 code =
      (std::max(binade, 0) << layout.fraction_bits) + ((significand + bias) >> dropped);

  const u32 may_overflow = (to_nearest | outward | truth(magnitude == infinity_bits)) & ~saturates;
  const u32 limited = std::min(code, layout.largest() + (may_overflow & 1));
  return magnitude > infinity_bits ? layout.nan() : limited | (negative & layout.sign());
}

// Gives a·b + c, ready for one rounding to a 16-bit format. The product is exact in f64, and what
// the sum loses (found by Knuth's two-sum) nudges it off any tie.
inline float fused_for_halves(float a, float b, float c) {
  const double product = static_cast<double>(a) * b;
  const double sum = product + c;
  const double from_c = sum - product;
  const double lost = (product - (sum - from_c)) + (c - from_c);
  const bool is_inexact = std::abs(lost) > 0;
  const bool looks_exact = static_cast<float>(sum) == sum;
  return rounded_to_odd(is_inexact && looks_exact ? sum + std::copysign(sum * 0x1p-40, lost) : sum);
}

// A number wins over a NaN, and -0 is below +0.
template <typename T>
T extreme(T a, T b, bool greatest) {
  using Bits = std::conditional_t<sizeof(T) == 8, s64, s32>;
  constexpr Bits magnitude = std::numeric_limits<Bits>::max();
  // This is an integer that is greater for the better candidate, and least for NaN.
  const auto rank = [&](T value) {
    const auto bits = std::bit_cast<Bits>(value);
    const Bits ordered = bits ^ (bits < 0 ? magnitude : 0) ^ (greatest ? 0 : -1);
    return std::isnan(value) ? ~magnitude : ordered;
  };
  return rank(a) >= rank(b) ? a : b;
}

}  // namespace numoracle::device::emulator
