// A reconstruction of vLLM #45361, written from the mathematics of that change and not from its
// code. The conversion to INT8 truncated.
#include "common.cuh"

template <typename T>
__global__ void int8_cache_truncation(signed char* codes, float* scales, const T* x, int width) {
  x += blockIdx.x * width;
  codes += blockIdx.x * width;
  const float scale = fmaxf(row_peak(x, width), 1e-6f) / 127.0f;
  if (threadIdx.x == 0) {
    scales[blockIdx.x] = scale;
  }
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    float code = static_cast<float>(x[i]) / scale;
#if FIXED
    code = roundf(code);
#endif
    codes[i] = static_cast<signed char>(code);
  }
}
