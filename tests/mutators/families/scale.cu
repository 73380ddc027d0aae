__global__ void kernel(float* scales, unsigned* exponents, float peak) {
  const float scale = peak / 448.0f;
  scales[0] = exp2f(ceilf(log2f(scale)));
  exponents[0] = (__float_as_uint(scale) + 0x7fffff) >> 23;
}
