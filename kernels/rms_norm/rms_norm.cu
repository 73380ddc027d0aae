// RMSNorm with Llama's casting. One block normalises one row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void rms_norm(T* __restrict__ y, const T* __restrict__ x, const T* __restrict__ weight,
                         int width, float eps) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  x += row_start;
  y += row_start;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float value = static_cast<float>(x[i]);
    squares += value * value;
  }
  const float rstd = rsqrtf(block_sum(squares) / width + eps);

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const T normalised = static_cast<T>(static_cast<float>(x[i]) * rstd);
    y[i] = static_cast<T>(static_cast<float>(normalised) * static_cast<float>(weight[i]));
  }
}
