// Cross-entropy and its gradient, with the maximum and the sum found in one pass.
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
  const bool counts = target != kIgnoreIndex;

  float peak = -CUDART_INF_F;
  float total = 0.0f;
  for (int i = threadIdx.x; i < classes; i += blockDim.x) {
    const float value = static_cast<float>(logits[i]);
    const float new_peak = fmaxf(peak, value);
    if (new_peak != -CUDART_INF_F) {
      total = total * expf(peak - new_peak) + expf(value - new_peak);
    }
    peak = new_peak;
  }
  const float row_peak = block_max(peak);
  const float row_total = block_sum(total * expf(peak - row_peak));
  const float inverse = 1.0f / row_total;

  if (threadIdx.x == 0) {
    loss[blockIdx.x] =
        counts ? row_peak + logf(row_total) - static_cast<float>(logits[target]) : 0.0f;
  }
  for (int i = threadIdx.x; i < classes; i += blockDim.x) {
    float slope = expf(static_cast<float>(logits[i]) - row_peak) * inverse;
    if (i == target) {
      slope -= 1.0f;
    }
    gradient[i] = static_cast<T>(counts ? slope * scale : 0.0f);
  }
}
