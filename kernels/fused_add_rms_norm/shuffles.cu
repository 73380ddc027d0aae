// The fused add and RMSNorm with the sum taken in T, and warp shuffles in place of CUB.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T, int kThreads>
__global__ void fused_add_rms_norm(T* __restrict__ x, T* __restrict__ residual,
                                   const T* __restrict__ weight, int width, float eps) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  x += row_start;
  residual += row_start;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < width; i += kThreads) {
    residual[i] += x[i];
    const float value = static_cast<float>(residual[i]);
    squares += value * value;
  }
  const float rstd = rsqrtf(block_sum(squares) / width + eps);

  for (int i = threadIdx.x; i < width; i += kThreads) {
    x[i] = static_cast<T>(static_cast<float>(residual[i]) * rstd) * weight[i];
  }
}
