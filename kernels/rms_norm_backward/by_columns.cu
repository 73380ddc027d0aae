// The gradients of RMSNorm with no scratch memory: a block for each row of dx, and a thread for
// each column of the weight's gradient.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void input_gradient(T* __restrict__ dx, const T* __restrict__ dy,
                               const T* __restrict__ x, const T* __restrict__ weight,
                               const float* __restrict__ rstd, int width) {
  const size_t start = static_cast<size_t>(blockIdx.x) * width;
  const float scale = rstd[blockIdx.x];

  float dot = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float weighted = static_cast<float>(dy[start + i]) * static_cast<float>(weight[i]);
    dot = fmaf(weighted, static_cast<float>(x[start + i]) * scale, dot);
  }
  const float projection = block_sum(dot) / width;

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float weighted = static_cast<float>(dy[start + i]) * static_cast<float>(weight[i]);
    dx[start + i] = static_cast<T>(
        scale * fmaf(-static_cast<float>(x[start + i]) * scale, projection, weighted));
  }
}

template <typename T>
__global__ void weight_gradient(T* __restrict__ dweight, const T* __restrict__ dy,
                                const T* __restrict__ x, const float* __restrict__ rstd, int rows,
                                int width) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column < width) {
    float total = 0.0f;
    for (int row = 0; row < rows; ++row) {
      const size_t at = static_cast<size_t>(row) * width + column;
      total += static_cast<float>(dy[at]) * (static_cast<float>(x[at]) * rstd[row]);
    }
    dweight[column] = static_cast<T>(total);
  }
}
