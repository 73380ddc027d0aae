// The Kullback-Leibler divergence where each warp adds its sum to the row's with an atomic.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void kl_divergence(float* __restrict__ loss, T* __restrict__ gradient,
                              const T* __restrict__ log_prediction, const T* __restrict__ target,
                              int width, float scale) {
  __shared__ float row_total;
  if (threadIdx.x == 0) {
    row_total = 0.0f;
  }
  __syncthreads();

  const size_t start = static_cast<size_t>(blockIdx.x) * width;
  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float probability = static_cast<float>(target[start + i]);
    const float gap = logf(probability) - static_cast<float>(log_prediction[start + i]);
    total += probability > 0.0f ? probability * gap : 0.0f;
    gradient[start + i] = static_cast<T>(probability * -scale);
  }
  total = warp_sum(total);
  if (threadIdx.x % kWarpSize == 0) {
    atomicAdd(&row_total, total);
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    loss[blockIdx.x] = row_total;
  }
}
