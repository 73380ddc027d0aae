// A kernel that uses declarations which it never names, and a braced list as an argument.
#include <cuda_fp16.h>

template <typename T>
struct Total {
  __device__ Total(T start) : value(start) {}
  T value;
};
Total(int) -> Total<float>;

struct Pair {
  float values[2];
};
__device__ float* begin(Pair& pair) {
  return pair.values;
}
__device__ float* end(Pair& pair) {
  return pair.values + 2;
}

__managed__ float gain = 1.0f;

__global__ void kernel(__half2* y, const float* x) {
  Total total(0);
  static_assert(decltype(total.value)(0.5) != 0);
  Pair pair{{x[0], x[1]}};
  for (const float value : pair) {
    total.value += value;
  }
  *y = __float22half2_rn({total.value, gain});
}
