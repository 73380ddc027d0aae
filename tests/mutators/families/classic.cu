#include <cassert>

__global__ void kernel(float* y, const float* x, int n) {
  assert(n % 8 == 0);
  if (n > 1 && !(x[0] < 0)) {
    y[n - 1] = fmaxf(fabsf(x[0]), x[1] + -x[2]);
    y[0] = fmaf(x[0], x[1], __fadd_rn(x[2], x[3]));
  }
}
