#include "numeric/encoding.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/vectorised.hpp"

namespace numoracle {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr float float_infinity = std::numeric_limits<float>::infinity();
constexpr float float_nan = std::numeric_limits<float>::quiet_NaN();

// This describes a signed float whose values are all normal in f32. Its codes leave out the sign.
struct SmallFloat {
  int sign_bit;
  int fraction_bits;
  int bias;
  float subnormal_step;
  std::uint32_t largest_code;
  std::uint32_t infinity_code;  // No code is this high in a format without infinities.
  std::uint32_t nan_code;

  static constexpr int f32_fraction_bits = 23;
  static constexpr int f32_bias = 127;

  [[gnu::always_inline]] float decode(std::uint32_t bits) const {
    const std::uint32_t code = bits & ((1U << sign_bit) - 1);
    const auto normal = std::bit_cast<float>((code << (f32_fraction_bits - fraction_bits)) +
                                             ((f32_bias - bias) << f32_fraction_bits));
    const float subnormal = static_cast<float>(static_cast<int>(code)) * subnormal_step;
    float magnitude = code < (1U << fraction_bits) ? subnormal : normal;
    magnitude = code > largest_code ? float_nan : magnitude;
    magnitude = code == infinity_code ? float_infinity : magnitude;
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(magnitude) | (bits >> sign_bit << 31));
  }

  [[gnu::always_inline]] std::uint32_t encode(float value) const {
    const float magnitude = std::abs(value);
    const float first_normal = subnormal_step * static_cast<float>(1 << fraction_bits);
    const std::uint32_t normal =
        (std::bit_cast<std::uint32_t>(magnitude) - ((f32_bias - bias) << f32_fraction_bits)) >>
        (f32_fraction_bits - fraction_bits);
    const float small = magnitude < first_normal ? magnitude : 0;
    const auto subnormal = static_cast<std::uint32_t>(static_cast<int>(small / subnormal_step));
    std::uint32_t code = magnitude < first_normal ? subnormal : normal;
    code = magnitude == float_infinity ? infinity_code : code;
    code |= std::bit_cast<std::uint32_t>(value) >> 31 << sign_bit;
    return std::isnan(value) ? nan_code : code;
  }
};

constexpr std::uint32_t none = 0xFFFFFFFF;
constexpr SmallFloat f16{15, 10, 15, 0x1p-24F, 0x7BFF, 0x7C00, 0x7FFF};
constexpr SmallFloat e4m3{7, 3, 7, 0x1p-9F, 0x7E, none, 0x7F};
constexpr SmallFloat e5m2{7, 2, 15, 0x1p-16F, 0x7B, 0x7C, 0x7F};
constexpr SmallFloat e2m1{3, 1, 1, 0.5F, 7, none, 7};

// This describes a byte that has one zero, and NaN in the place of the other.
struct UnsignedZeroFloat {
  static constexpr std::uint32_t nan_code = 0x80;

  SmallFloat layout;

  [[gnu::always_inline]] float decode(std::uint32_t bits) const {
    return bits == nan_code ? float_nan : layout.decode(bits);
  }

  [[gnu::always_inline]] std::uint32_t encode(float value) const {
    return value == 0 ? 0 : layout.encode(value);
  }
};

constexpr UnsignedZeroFloat e4m3fnuz{{7, 3, 8, 0x1p-10F, 0x7F, none, UnsignedZeroFloat::nan_code}};
constexpr UnsignedZeroFloat e5m2fnuz{{7, 2, 16, 0x1p-17F, 0x7F, none, UnsignedZeroFloat::nan_code}};

constexpr int e8m0_offset = 1023 - 127;  // This turns its bias into that of an f64.
constexpr std::uint8_t e8m0_nan = 0xFF;

template <typename Stored, typename Convert>
[[gnu::always_inline]] inline void load(const std::byte* __restrict stored,
                                        std::span<double> values, Convert convert) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored element;
    std::memcpy(&element, stored + i * sizeof element, sizeof element);
    values[i] = static_cast<double>(convert(element));
  }
}

template <typename Stored, typename Convert>
[[gnu::always_inline]] inline void store(std::span<const double> values,
                                         std::byte* __restrict stored, Convert convert) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto element = static_cast<Stored>(convert(values[i]));
    std::memcpy(stored + i * sizeof element, &element, sizeof element);
  }
}

NUMORACLE_VECTORISED
void decode_all(const std::byte* stored, Format format, std::span<double> values) {
  const auto same = [](auto element) { return element; };
  switch (format) {
    case Format::f64:
      return load<double>(stored, values, same);
    case Format::f32:
    case Format::tf32:
      return load<float>(stored, values, same);
    case Format::bf16:
      return load<std::uint16_t>(
          stored, values, [](std::uint32_t bits) { return std::bit_cast<float>(bits << 16); });
    case Format::f16:
      return load<std::uint16_t>(stored, values, [](auto bits) { return f16.decode(bits); });
    case Format::e4m3:
      return load<std::uint8_t>(stored, values, [](auto bits) { return e4m3.decode(bits); });
    case Format::e5m2:
      return load<std::uint8_t>(stored, values, [](auto bits) { return e5m2.decode(bits); });
    case Format::e4m3fnuz:
      return load<std::uint8_t>(stored, values, [](auto bits) { return e4m3fnuz.decode(bits); });
    case Format::e5m2fnuz:
      return load<std::uint8_t>(stored, values, [](auto bits) { return e5m2fnuz.decode(bits); });
    case Format::e2m1:
      return load<std::uint8_t>(stored, values, [](auto bits) { return e2m1.decode(bits); });
    case Format::e8m0:
      return load<std::uint8_t>(stored, values, [](std::uint64_t bits) {
        return bits == e8m0_nan ? float_nan : std::bit_cast<double>((bits + e8m0_offset) << 52);
      });
    case Format::i8:
      return load<std::int8_t>(stored, values, same);
    case Format::u8:
      return load<std::uint8_t>(stored, values, same);
    case Format::i32:
      return load<std::int32_t>(stored, values, same);
    case Format::i64:
      return load<std::int64_t>(stored, values, same);
    case Format::boolean:
      return load<std::uint8_t>(stored, values, [](auto bits) { return bits != 0; });
  }
}

NUMORACLE_VECTORISED
void encode_all(std::span<const double> values, Format format, std::byte* stored) {
  const auto same = [](double value) { return value; };
  const auto whole = [](double value) { return std::isnan(value) ? 0 : value; };
  switch (format) {
    case Format::f64:
      return store<double>(values, stored, same);
    case Format::f32:
    case Format::tf32:
      return store<float>(values, stored, same);
    case Format::bf16:
      return store<std::uint16_t>(values, stored, [](float value) {
        return std::isnan(value) ? 0x7FFF : std::bit_cast<std::uint32_t>(value) >> 16;
      });
    case Format::f16:
      return store<std::uint16_t>(values, stored, [](float value) { return f16.encode(value); });
    case Format::e4m3:
      return store<std::uint8_t>(values, stored, [](float value) { return e4m3.encode(value); });
    case Format::e5m2:
      return store<std::uint8_t>(values, stored, [](float value) { return e5m2.encode(value); });
    case Format::e4m3fnuz:
      return store<std::uint8_t>(values, stored,
                                 [](float value) { return e4m3fnuz.encode(value); });
    case Format::e5m2fnuz:
      return store<std::uint8_t>(values, stored,
                                 [](float value) { return e5m2fnuz.encode(value); });
    case Format::e2m1:
      return store<std::uint8_t>(values, stored, [](float value) { return e2m1.encode(value); });
    case Format::e8m0:
      return store<std::uint8_t>(values, stored, [](double value) {
        const std::uint64_t exponent = std::bit_cast<std::uint64_t>(value) >> 52;
        return std::isnan(value) ? e8m0_nan : exponent - e8m0_offset;
      });
    case Format::i8:
      return store<std::int8_t>(values, stored, whole);
    case Format::u8:
    case Format::boolean:
      return store<std::uint8_t>(values, stored, whole);
    case Format::i32:
      return store<std::int32_t>(values, stored, whole);
    case Format::i64:
      return store<std::int64_t>(values, stored, whole);
  }
}

}  // namespace

double decode(std::uint64_t bits, Format format) {
  double value = 0;
  decode_all(reinterpret_cast<const std::byte*>(&bits), format, {&value, 1});
  return value;
}

std::uint64_t encode(double value, Format format) {
  std::uint64_t bits = 0;
  encode_all({&value, 1}, format, reinterpret_cast<std::byte*>(&bits));
  return bits;
}

void decode(const std::byte* stored, Format format, std::span<double> values) {
  decode_all(stored, format, values);
}

void encode(std::span<const double> values, Format format, std::byte* stored) {
  encode_all(values, format, stored);
}

}  // namespace numoracle
