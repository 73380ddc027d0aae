// A reconstruction of flash-linear-attention commit 25493c55, written from the mathematics of that
// change and not from its code. Epsilon was added after the square root.
#include "common.cuh"

template <typename T>
__global__ void l2_norm_epsilon(T* y, const T* x, int width, float eps) {
  x += blockIdx.x * width;
  y += blockIdx.x * width;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    squares += static_cast<float>(x[i]) * static_cast<float>(x[i]);
  }
  squares = block_sum(squares);
#if FIXED
  const float inverse = 1.0f / sqrtf(squares + eps);
#else
  const float inverse = 1.0f / (sqrtf(squares) + eps);
#endif
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[i] = static_cast<T>(static_cast<float>(x[i]) * inverse);
  }
}
