#include <cuda_bf16.h>

#include "total.cuh"

template <typename T>
__global__ void norm(T* y, const T* x, int width, float eps) {
  const int at = blockIdx.x * width + threadIdx.x;
  const float value = static_cast<float>(x[at]);
  // numoracle: skip round_f16 kept to hold the form of a suppression
  const float scale = rsqrtf(warp_total(value * value) / width + eps);
  y[at] = static_cast<T>(value * scale);
}
