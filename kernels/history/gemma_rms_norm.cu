// A reconstruction of Unsloth #223, written from the mathematics of that change and not from its
// code. The normalised row and 1 + weight were each rounded to 16 bits, which loses a small weight.
#include "common.cuh"

template <typename T>
__global__ void gemma_rms_norm(T* y, const T* x, const T* weight, int width, float eps) {
  x += blockIdx.x * width;
  y += blockIdx.x * width;
  const float rstd = inverse_rms(x, width, eps);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float normalised = static_cast<float>(x[i]) * rstd;
    const float gain = 1.0f + static_cast<float>(weight[i]);
#if FIXED
    y[i] = static_cast<T>(normalised * gain);
#else
    y[i] = static_cast<T>(rounded<T>(normalised) * rounded<T>(gain));
#endif
  }
}
