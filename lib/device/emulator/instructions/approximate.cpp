// Implements division, roots, and the functions of the special function unit.
//
// The hardware's tables are not public. Each function here is computed closely and rounded, after
// those steps of the hardware's method that shape its error, so it stays within that error.
#include <numbers>

#include "device/emulator/instructions/families.hpp"
#include "device/emulator/instructions/lanewise.hpp"
#include "device/emulator/instructions/real_operands.hpp"

namespace numoracle::device::emulator {
namespace {

template <typename T>
T quotient(T a, T b, u32 kept) {
  return finished(flushed(a, kept) / flushed(b, kept), kept);
}

// Computes a·(1/b), with both scaled where the reciprocal would leave the normal range. div.approx
// does not scale a divisor above 2^126, whose reciprocal is then flushed: the result is 0, or NaN.
float quotient_by_reciprocal(float a, float b, u32 full_range, u32 kept) {
  const float divisor = flushed(b, kept);
  const bool is_huge = std::abs(divisor) > 0x1p126F;
  const float upward = std::abs(divisor) < 0x1p-126F ? 0x1p24F : 1;
  const float scale = is_huge && full_range != 0 ? 0.25F : upward;
  return finished(flushed(a, kept) * scale * flushed(1 / (divisor * scale), sign_bit), kept);
}

template <typename T>
T root(T a, u32 kept) {
  return finished(std::sqrt(flushed(a, kept)), kept);
}

template <typename T>
T reciprocal_root(T a, u32 kept) {
  return finished(static_cast<T>(1 / std::sqrt(static_cast<double>(flushed(a, kept)))), kept);
}

// The f64 seeds for Newton's method see and produce only an upper word, without subnormals.
double upper_word(double value) {
  const u64 bits = std::bit_cast<u64>(value) >> 32 << 32;
  return std::isnan(value) ? std::bit_cast<double>(u64{canonical_nan} << 32)
                           : std::bit_cast<double>(bits << 1 >> 53 == 0 ? bits >> 63 << 63 : bits);
}

// The result is within 2^-36 of the real value, by Taylor's series on at most half a binade.
double power_of_two(double x) {
  constexpr double to_integer = 0x1.8p52;
  const double capped = x > 256 ? 256 : x;
  const double limited = capped < -256 ? -256 : capped;
  const double shifted = limited + to_integer;
  const double t = (limited - (shifted - to_integer)) * std::numbers::ln2;
  double series = 1.0 / 362880;
  for (const double factorial : {40320, 5040, 720, 120, 24, 6, 2, 1, 1}) {
    series = series * t + 1 / factorial;
  }
  return series * std::bit_cast<double>((std::bit_cast<u64>(shifted) + 1023) << 52);
}

float exponential(float a, u32 kept) {
  // Flushing first spares the processor its slow path for subnormals.
  const bool vanishes = a < (kept == sign_bit ? -126 : -151);
  const auto result = static_cast<float>(power_of_two(vanishes ? 0 : a));
  return finished(vanishes ? 0 : result, kept);
}

float logarithm(float a, u32 kept) {
  return finished(static_cast<float>(std::log2(static_cast<double>(flushed(a, kept)))), kept);
}

float hyperbolic_tangent(float a, u32 /*kept*/) {
  const double grown = power_of_two(2 * std::numbers::log2e * a);
  const auto result = static_cast<float>((grown - 1) / (grown + 1));
  return finished(std::abs(a) < 0x1p-12F ? a : result, ~u32{0});
}

// The hardware first multiplies by 1/2π in f32, truncating, so its error grows with the angle.
template <bool cosine>
float sinusoid(float a, u32 kept) {
  constexpr auto per_radian = static_cast<float>(0.5 * std::numbers::inv_pi);
  const double exact = static_cast<double>(flushed(a, sign_bit)) * per_radian;
  const auto turns = std::bit_cast<double>(std::bit_cast<u64>(exact) >> 29 << 29);
  const double angle = 2 * std::numbers::pi * std::remainder(turns, 1);
  return finished(static_cast<float>(cosine ? std::cos(angle) : std::sin(angle)), kept);
}

Type take_full_type(Decoder& d) {
  const Type type = d.take_type();
  Decoder::require(type.is(Format::f32) || type.is(Format::f64));
  return type;
}

Operation division_of(Type type) {
  return type.is_wide() ? vectorised<quotient<double>> : vectorised<quotient<float>>;
}

void decode_real_divide(Decoder& d) {
  const Type type = take_full_type(d);
  const Slot kept = take_flush(d, type);
  const Slot a = d.read(1, type);
  const Slot b = d.read(2, type);
  if (const std::optional<int> full_range = d.take_one_of({"approx", "full"})) {
    d.write(d.apply(vectorised<quotient_by_reciprocal>, {a, b, d.constant(*full_range), kept}),
            type);
  } else {
    const Round round = take_rounding(d).value_or(Round::nearest);
    d.write(apply_rounded(d, division_of(type), {a, b, kept}, round), type);
  }
}

// Decodes rcp, sqrt and rsqrt.
void decode_root(Decoder& d) {
  const Type type = take_full_type(d);
  const bool is_seed = d.take("approx") && type.is_wide() && d.has("ftz");
  const Slot kept = take_flush(d, type);
  const Round round = take_rounding(d).value_or(Round::nearest);
  Slot value = d.read(1, type);
  value = is_seed ? d.apply(plain<upper_word>, {value}) : value;
  if (d.mnemonic() == "rcp") {
    const Slot one = type.is_wide() ? d.builder().wide_constant(std::bit_cast<u64>(1.0))
                                    : d.constant(bits_of(1));
    value = apply_rounded(d, division_of(type), {one, value, kept}, round);
  } else if (d.mnemonic() == "sqrt") {
    value = apply_rounded(d, type.is_wide() ? plain<root<double>> : vectorised<root<float>>,
                          {value, kept}, round);
  } else {
    value = d.apply(
        type.is_wide() ? plain<reciprocal_root<double>> : vectorised<reciprocal_root<float>>,
        {value, kept});
  }
  d.write(is_seed ? d.apply(plain<upper_word>, {value}) : value, type);
}

template <const Operation& operation>
void decode_function(Decoder& d) {
  const Type type = d.take_type();
  Decoder::require(d.take("approx") && (type.is_half() || type.is(Format::f32)));
  const Slot kept = d.constant(d.take("ftz") ? sign_bit : ~u32{0});
  const Slot a = d.read(1, type);
  const auto compute = [&](int index) {
    return d.apply(operation, {element_of(d, a, type, index), kept});
  };
  d.write(for_each_element(d, type, compute), type);
}

constexpr Mnemonic approximate_table[] = {
    {"div", decode_real_divide},
    {"rcp", decode_root},
    {"sqrt", decode_root},
    {"rsqrt", decode_root},
    {"ex2", decode_function<vectorised<exponential>>},
    {"lg2", decode_function<plain<logarithm>>},
    {"tanh", decode_function<vectorised<hyperbolic_tangent>>},
    {"sin", decode_function<plain<sinusoid<false>>>},
    {"cos", decode_function<plain<sinusoid<true>>>},
};

}  // namespace

Family approximate_family() {
  return approximate_table;
}

}  // namespace numoracle::device::emulator
