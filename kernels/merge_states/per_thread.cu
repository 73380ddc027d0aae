// Merges attention outputs with no shared memory: every thread finds the weights for itself.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void merge_states(T* __restrict__ y, float* __restrict__ merged_lse,
                             const T* __restrict__ states, const float* __restrict__ lse,
                             int splits, int width) {
  y += static_cast<size_t>(blockIdx.x) * width;
  states += static_cast<size_t>(blockIdx.x) * splits * width;
  lse += static_cast<size_t>(blockIdx.x) * splits;

  float peak = lse[0];
  for (int split = 1; split < splits; ++split) {
    peak = fmaxf(peak, lse[split]);
  }
  float total = 0.0f;
  for (int split = 0; split < splits; ++split) {
    total += expf(lse[split] - peak);
  }
  if (threadIdx.x == 0) {
    merged_lse[blockIdx.x] = logf(total) + peak;
  }

  const float inverse = 1.0f / total;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    float merged = 0.0f;
    for (int split = splits - 1; split >= 0; --split) {
      merged += expf(lse[split] - peak) * inverse * static_cast<float>(states[split * width + i]);
    }
    y[i] = static_cast<T>(merged);
  }
}
