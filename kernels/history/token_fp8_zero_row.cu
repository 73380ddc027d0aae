// A reconstruction of vLLM #6593, written from the mathematics of that change and not from its
// code. A row of zeros had a scale of 0, and its codes were 0 times infinity.
#include <cuda_fp8.h>

#include "common.cuh"

template <typename T>
__global__ void token_fp8_zero_row(__nv_fp8_storage_t* codes, float* scales, const T* x,
                                   int width) {
  x += blockIdx.x * width;
  codes += blockIdx.x * width;
  float scale = row_peak(x, width) / 448.0f;
#if FIXED
  scale = fmaxf(scale, 1.0f / (448.0f * 512.0f));
#endif
  if (threadIdx.x == 0) {
    scales[blockIdx.x] = scale;
  }
  const float inverse = 1.0f / scale;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    codes[i] = __nv_cvt_float_to_fp8(static_cast<float>(x[i]) * inverse, __NV_SATFINITE, __NV_E4M3);
  }
}
