// Softmax in three passes: the maximum, the sum, the store. One block takes one row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void softmax(T* __restrict__ y, const T* __restrict__ x, int width) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  x += row_start;
  y += row_start;

  float peak = -CUDART_INF_F;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    peak = fmaxf(peak, static_cast<float>(x[i]));
  }
  peak = block_max(peak);

  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    total += expf(static_cast<float>(x[i]) - peak);
  }
  const float scale = 1.0f / block_sum(total);

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[i] = static_cast<T>(expf(static_cast<float>(x[i]) - peak) * scale);
  }
}
