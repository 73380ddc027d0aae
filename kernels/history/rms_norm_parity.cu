// A reconstruction of vLLM #42379, written from the mathematics of that change and not from its
// code. The change added a rounding, to match the eager model; the kernel before it was the more
// accurate.
#include "common.cuh"

template <typename T>
__global__ void rms_norm_parity(T* y, const T* x, const T* weight, int width, float eps) {
  x += blockIdx.x * width;
  y += blockIdx.x * width;
  const float rstd = inverse_rms(x, width, eps);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    float normalised = static_cast<float>(x[i]) * rstd;
#if FIXED
    normalised = rounded<T>(normalised);
#endif
    y[i] = static_cast<T>(normalised * static_cast<float>(weight[i]));
  }
}
