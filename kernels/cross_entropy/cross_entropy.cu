// Cross-entropy and its gradient by the logits, in one launch. One block takes one row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

constexpr int kIgnoreIndex = -100;

template <typename T>
__global__ void cross_entropy(float* __restrict__ loss, T* __restrict__ gradient,
                              const T* __restrict__ logits, const long long* __restrict__ targets,
                              int classes, float scale) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * classes;
  logits += row_start;
  gradient += row_start;
  const long long target = targets[blockIdx.x];

  if (target == kIgnoreIndex) {
    for (int i = threadIdx.x; i < classes; i += blockDim.x) {
      gradient[i] = static_cast<T>(0.0f);
    }
    if (threadIdx.x == 0) {
      loss[blockIdx.x] = 0.0f;
    }
    return;
  }

  float peak = -CUDART_INF_F;
  for (int i = threadIdx.x; i < classes; i += blockDim.x) {
    peak = fmaxf(peak, static_cast<float>(logits[i]));
  }
  peak = block_max(peak);

  float total = 0.0f;
  for (int i = threadIdx.x; i < classes; i += blockDim.x) {
    total += expf(static_cast<float>(logits[i]) - peak);
  }
  total = block_sum(total);

  if (threadIdx.x == 0) {
    loss[blockIdx.x] = peak + logf(total) - static_cast<float>(logits[target]);
  }
  for (int i = threadIdx.x; i < classes; i += blockDim.x) {
    const float probability = expf(static_cast<float>(logits[i]) - peak) / total;
    gradient[i] = static_cast<T>((probability - (i == target ? 1.0f : 0.0f)) * scale);
  }
}
