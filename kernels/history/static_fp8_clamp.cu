// A reconstruction of vLLM #4570, written from the mathematics of that change and not from its
// code. A value beyond the calibrated range was cast without a clamp, and became NaN.
#include <cuda_fp8.h>

#include "common.cuh"

template <typename T>
__global__ void static_fp8_clamp(__nv_fp8_storage_t* codes, const T* x, int count, float scale) {
  const int i = thread_index();
  if (i >= count) {
    return;
  }
  float value = static_cast<float>(x[i]) / scale;
#if FIXED
  value = fminf(fmaxf(value, -448.0f), 448.0f);
#endif
  codes[i] = __nv_cvt_float_to_fp8(value, __NV_NOSAT, __NV_E4M3);
}
