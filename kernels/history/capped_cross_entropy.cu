// A reconstruction of Unsloth #10616, written from the mathematics of that change and not from its
// code. Lanes past the row's end loaded -inf, which the soft cap turned into a finite logit.
#include "common.cuh"

template <typename T>
__device__ float capped_logit(const T* row, int i, int width, float cap) {
  const float logit = i < width ? static_cast<float>(row[i]) : -CUDART_INF_F;
  const float capped = cap * tanhf(logit / cap);
#if FIXED
  return i < width ? capped : -CUDART_INF_F;
#else
  return capped;
#endif
}

template <typename T>
__global__ void capped_cross_entropy(float* loss, const T* logits, const long long* targets,
                                     int width, float cap) {
  logits += blockIdx.x * width;
  float peak = -CUDART_INF_F;
  for (int i = threadIdx.x; i < padded_width(width); i += blockDim.x) {
    peak = fmaxf(peak, capped_logit(logits, i, width, cap));
  }
  peak = block_max(peak);
  float total = 0.0f;
  for (int i = threadIdx.x; i < padded_width(width); i += blockDim.x) {
    total += expf(capped_logit(logits, i, width, cap) - peak);
  }
  total = block_sum(total);
  if (threadIdx.x == 0) {
    loss[blockIdx.x] = peak + logf(total) - capped_logit(logits, targets[blockIdx.x], width, cap);
  }
}
