// Merges attention outputs over up to 32 splits of the keys, by the log-sum-exp of each. An empty
// split has -inf there. One block takes one head of one query.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void merge_states(T* __restrict__ y, float* __restrict__ merged_lse,
                             const T* __restrict__ states, const float* __restrict__ lse,
                             int splits, int width) {
  __shared__ float weights[kWarpSize];
  y += static_cast<size_t>(blockIdx.x) * width;
  states += static_cast<size_t>(blockIdx.x) * splits * width;
  lse += static_cast<size_t>(blockIdx.x) * splits;

  if (threadIdx.x < kWarpSize) {
    const float own = threadIdx.x < splits ? lse[threadIdx.x] : -CUDART_INF_F;
    const float peak = warp_max(own);
    const float mass = expf(own - peak);
    const float total = warp_sum(mass);
    weights[threadIdx.x] = mass / total;
    if (threadIdx.x == 0) {
      merged_lse[blockIdx.x] = peak + logf(total);
    }
  }
  __syncthreads();

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    float merged = 0.0f;
    for (int split = 0; split < splits; ++split) {
      merged += weights[split] * static_cast<float>(states[split * width + i]);
    }
    y[i] = static_cast<T>(merged);
  }
}
