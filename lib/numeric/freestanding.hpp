// All that a freestanding header may use: the C math functions on f64, and the bits of an f64.
// NVRTC has no standard library, but declares those functions itself.
#pragma once

#if !defined(__CUDACC_RTC__)
#include <math.h>
#endif

namespace numoracle {

using DoubleBits = unsigned long long;

inline constexpr int double_fraction_bits = 52;

constexpr DoubleBits bits_of_double(double x) {
  return __builtin_bit_cast(DoubleBits, x);
}

constexpr double double_of_bits(DoubleBits bits) {
  return __builtin_bit_cast(double, bits);
}

inline constexpr double double_infinity = double_of_bits(0x7FF0000000000000);
inline constexpr double double_nan = double_of_bits(0x7FF8000000000000);

}  // namespace numoracle
