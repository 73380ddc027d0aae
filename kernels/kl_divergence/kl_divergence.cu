// The Kullback-Leibler divergence of a prediction from a target, and its gradient by the
// prediction's log-probabilities. One block takes one row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void kl_divergence(float* __restrict__ loss, T* __restrict__ gradient,
                              const T* __restrict__ log_prediction, const T* __restrict__ target,
                              int width, float scale) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  gradient += row_start;
  log_prediction += row_start;
  target += row_start;

  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float probability = static_cast<float>(target[i]);
    if (probability > 0.0f) {
      total += probability * (logf(probability) - static_cast<float>(log_prediction[i]));
    }
    gradient[i] = static_cast<T>(-probability * scale);
  }
  total = block_sum(total);
  if (threadIdx.x == 0) {
    loss[blockIdx.x] = total;
  }
}
