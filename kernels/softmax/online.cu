// Softmax in two passes: each thread keeps a running maximum, and rescales its sum as that rises.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void softmax(T* __restrict__ y, const T* __restrict__ x, int width) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  x += row_start;
  y += row_start;

  float peak = -CUDART_INF_F;
  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float value = static_cast<float>(x[i]);
    if (value > peak) {
      total = total * expf(peak - value) + 1.0f;
      peak = value;
    } else if (value != -CUDART_INF_F) {
      total += expf(value - peak);
    }
  }
  const float row_peak = block_max(peak);
  const float row_total = block_sum(total * expf(peak - row_peak));

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[i] = static_cast<T>(expf(static_cast<float>(x[i]) - row_peak) / row_total);
  }
}
