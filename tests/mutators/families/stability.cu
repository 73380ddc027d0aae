#include <cmath>

__global__ void kernel(float* y, const float* x, int n, float tiny) {
  float peak = -INFINITY;
  float total = 0.0f;
  for (int i = 0; i < n; ++i) {
    const float next = fmaxf(peak, x[i]);
    total = total * expf(peak - next) + expf(x[i] - next);
    peak = next;
  }
  y[0] = total > 0.0f ? peak / total : 0.0f;
  y[1] = rsqrtf(total + tiny);
  y[2] = fminf(peak, 30.0f) / (sqrtf(total) + 1e-8f);
}
