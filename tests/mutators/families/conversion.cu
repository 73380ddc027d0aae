#include <cuda_fp16.h>
#include <cuda_fp8.h>

template <typename T>
__device__ T from_float(float value) {
  return T(value);
}

__global__ void kernel(__half* y, __half2* pairs, __nv_fp8_e4m3* codes, int* whole, float x) {
  y[0] = x;
  y[1] = from_float<__half>(x);
  pairs[0] = __floats2half2_rn(x, -x);
  codes[0] = __nv_fp8_e4m3(x);
  codes[1].__x = __nv_cvt_float_to_fp8(x, __NV_SATFINITE, __NV_E5M2);
  whole[0] = __float2int_rn(x);
  whole[1] = roundf(x);
  asm("cvt.rni.s32.f32 %0, %1;" : "=r"(whole[2]) : "f"(x));
}
