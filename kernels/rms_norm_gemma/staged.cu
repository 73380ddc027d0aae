// Gemma's RMSNorm that reads the row once, and keeps it in dynamic shared memory.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void rms_norm_gemma(T* __restrict__ y, const T* __restrict__ x,
                               const T* __restrict__ weight, int width, float eps) {
  extern __shared__ float row[];
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    row[i] = static_cast<float>(x[row_start + i]);
    squares = fmaf(row[i], row[i], squares);
  }
  const float rms = sqrtf(block_sum(squares) / width + eps);

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[row_start + i] = static_cast<T>(row[i] / rms * (1.0f + static_cast<float>(weight[i])));
  }
}
