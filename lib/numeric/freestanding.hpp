// All that a freestanding header may use: the C math functions on f64, and the bits of an f64.
// NVRTC has no standard library, but declares those functions itself.
#pragma once

#if !defined(__CUDACC_RTC__)
#include <math.h>
#endif

namespace numoracle {

using DoubleBits = unsigned long long;

inline constexpr int double_fraction_bits = 52;

#if defined(__CUDACC_RTC__)
inline DoubleBits bits_of_double(double x) {
  return __double_as_longlong(x);
}

inline double double_of_bits(DoubleBits bits) {
  return __longlong_as_double(bits);
}
#else
inline DoubleBits bits_of_double(double x) {
  return __builtin_bit_cast(DoubleBits, x);
}

inline double double_of_bits(DoubleBits bits) {
  return __builtin_bit_cast(double, bits);
}
#endif

}  // namespace numoracle
