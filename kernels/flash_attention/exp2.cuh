// 2 to the power x, for x up to about 0.
#pragma once

#ifdef POLYNOMIAL_EXP2

// By a cubic on the multiply-add units, which leaves the special function unit free. The relative
// error is below 9e-5, and results below the normal range are 0.
__device__ inline float power_of_two(float x) {
  const float whole = floorf(x);
  const float f = x - whole;
  const float cubic = ((0.07706704f * f + 0.22764499f) * f + 0.69511679f) * f + 1.0f;
  return x < -126.0f ? 0.0f : cubic * __int_as_float((static_cast<int>(whole) + 127) << 23);
}

#else

__device__ inline float power_of_two(float x) {
  return exp2f(x);
}

#endif
