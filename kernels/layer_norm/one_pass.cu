// LayerNorm with a fault: its variance is a difference of two moments, which cancels when the mean
// is large.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void layer_norm(T* __restrict__ y, const T* __restrict__ x, const T* __restrict__ weight,
                           const T* __restrict__ bias, int width, float eps) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  float total = 0.0f;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float value = static_cast<float>(x[row_start + i]);
    total += value;
    squares += value * value;
  }
  const float mean = block_sum(total) / width;
  const float rstd = rsqrtf(fmaxf(block_sum(squares) / width - mean * mean, 0.0f) + eps);

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float scaled = (static_cast<float>(x[row_start + i]) - mean) * rstd;
    y[row_start + i] =
        static_cast<T>(scaled * static_cast<float>(weight[i]) + static_cast<float>(bias[i]));
  }
}
