// A reconstruction of Liger-Kernel #1329, written from the mathematics of that change and not from
// its code. The target's gradient was rounded before 1/M was subtracted from it, and the two cancel
// when its probability is near 1.
#include "common.cuh"

template <typename T>
__global__ void cross_entropy_gradient(T* gradient, const T* logits, const long long* targets,
                                       int rows, int width) {
  logits += blockIdx.x * width;
  gradient += blockIdx.x * width;
  float peak = -CUDART_INF_F;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    peak = fmaxf(peak, static_cast<float>(logits[i]));
  }
  peak = block_max(peak);
  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    total += expf(static_cast<float>(logits[i]) - peak);
  }
  total = block_sum(total);

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float probability = expf(static_cast<float>(logits[i]) - peak) / total;
    const float one_hot = i == targets[blockIdx.x] ? 1.0f : 0.0f;
#if FIXED
    gradient[i] = static_cast<T>((probability - one_hot) / rows);
#else
    gradient[i] = static_cast<T>(rounded<T>(probability / rows) - one_hot / rows);
#endif
  }
}
