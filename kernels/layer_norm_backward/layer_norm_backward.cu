// The gradients of LayerNorm. One block takes one row, and adds its part of the weight's and the
// bias's gradients, which start at zero, with atomics.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void layer_norm_backward(T* __restrict__ dx, float* __restrict__ dweight,
                                    float* __restrict__ dbias, const T* __restrict__ dy,
                                    const T* __restrict__ x, const T* __restrict__ weight,
                                    const float* __restrict__ means,
                                    const float* __restrict__ rstds, int width) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  dx += row_start;
  dy += row_start;
  x += row_start;
  const float mean = means[blockIdx.x];
  const float rstd = rstds[blockIdx.x];

  float total = 0.0f;
  float dot = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float weighted = static_cast<float>(dy[i]) * static_cast<float>(weight[i]);
    total += weighted;
    dot += weighted * ((static_cast<float>(x[i]) - mean) * rstd);
  }
  const float shift = block_sum(total) / width;
  const float projection = block_sum(dot) / width;

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float normalised = (static_cast<float>(x[i]) - mean) * rstd;
    const float upstream = static_cast<float>(dy[i]);
    const float weighted = upstream * static_cast<float>(weight[i]);
    dx[i] = static_cast<T>((weighted - shift - normalised * projection) * rstd);
    atomicAdd(&dweight[i], upstream * normalised);
    atomicAdd(&dbias[i], upstream);
  }
}
