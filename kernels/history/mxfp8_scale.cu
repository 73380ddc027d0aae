// A reconstruction of vLLM #53110, written from the mathematics of that change and not from its
// code. The scale ignored the range of e4m3, so the codes stayed below 2 and small elements
// underflowed.
#include <cuda_fp8.h>

#include "common.cuh"

// One warp takes one block of 32.
template <typename T>
__global__ void mxfp8_scale(__nv_fp8_storage_t* codes, unsigned char* scales, const T* x) {
  const int i = thread_index();
  const float value = static_cast<float>(x[i]);
  const float peak = warp_max(fabsf(value));
#if FIXED
  const int exponent = ceilf(log2f(fmaxf(peak / 448.0f, 0x1p-126f)));
#else
  const int exponent = floorf(log2f(fmaxf(peak, 0x1p-126f)));
#endif
  if (i % kWarpSize == 0) {
    scales[i / kWarpSize] = exponent + 127;
  }
  codes[i] = __nv_cvt_float_to_fp8(ldexpf(value, -exponent), __NV_SATFINITE, __NV_E4M3);
}
