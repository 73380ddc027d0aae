// LayerNorm with a two-pass variance. One block normalises one row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void layer_norm(T* __restrict__ y, const T* __restrict__ x, const T* __restrict__ weight,
                           const T* __restrict__ bias, int width, float eps) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  x += row_start;
  y += row_start;

  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    total += static_cast<float>(x[i]);
  }
  const float mean = block_sum(total) / width;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float centred = static_cast<float>(x[i]) - mean;
    squares += centred * centred;
  }
  const float rstd = rsqrtf(block_sum(squares) / width + eps);

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float normalised = (static_cast<float>(x[i]) - mean) * rstd;
    y[i] = static_cast<T>(normalised * static_cast<float>(weight[i]) + static_cast<float>(bias[i]));
  }
}
