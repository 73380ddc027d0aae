#include <cmath>

__global__ void kernel(float* y, float x) {
  y[0] = expm1f(x) + log1pf(x);
  y[1] = x / (1.0f + std::exp(-x));
  y[2] = 0.5f * x * (1.0f + erff(x * 0.70710678f));
  const float cube = x * x * x;
  const float inner = 0.79788456f * (x + 0.044715f * cube);
  y[3] = 0.5f * x * (1.0f + tanhf(inner));
}
