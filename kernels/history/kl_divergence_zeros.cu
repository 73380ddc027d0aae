// A reconstruction of Liger-Kernel #262, written from the mathematics of that change and not from
// its code. A target of 0 gave 0 times the logarithm of 0, which is NaN.
#include "common.cuh"

template <typename T>
__global__ void kl_divergence_zeros(float* loss, const T* log_prediction, const T* target,
                                    int width, float eps) {
  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const int at = blockIdx.x * width + i;
    const float probability = static_cast<float>(target[at]);
#if FIXED
    const float log_target = logf(fmaxf(probability, eps));
#else
    const float log_target = logf(probability);
#endif
    total += probability * (log_target - static_cast<float>(log_prediction[at]));
  }
  total = block_sum(total);
  if (threadIdx.x == 0) {
    loss[blockIdx.x] = total;
  }
}
