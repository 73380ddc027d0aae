// NVFP4 with a thread for each byte of codes, which rounds by the step of the value's binade.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

constexpr int kBlockSize = 16;
constexpr float kFp4Max = 6.0f;
constexpr int kLanesPerBlock = kBlockSize / 2;

__device__ inline unsigned to_e2m1(float value) {
  const float size = fminf(fabsf(value), kFp4Max);
  const unsigned code = size < 2.0f   ? __float2uint_rn(size * 2.0f)
                        : size < 4.0f ? __float2uint_rn(size) + 2
                                      : __float2uint_rn(size * 0.5f) + 4;
  return code | (__float_as_uint(value) >> 28 & 8u);
}

template <typename T>
__global__ void nvfp4(unsigned char* __restrict__ codes, __nv_fp8_e4m3* __restrict__ scales,
                      const T* __restrict__ x, const float* __restrict__ tensor_scale, int pairs) {
  const int pair = blockIdx.x * blockDim.x + threadIdx.x;
  const bool inside = pair < pairs;
  const float low = inside ? static_cast<float>(x[2 * pair]) : 0.0f;
  const float high = inside ? static_cast<float>(x[2 * pair + 1]) : 0.0f;

  float peak = fmaxf(fabsf(low), fabsf(high));
  for (int offset = kLanesPerBlock / 2; offset > 0; offset /= 2) {
    peak = fmaxf(peak, __shfl_xor_sync(0xffffffffu, peak, offset));
  }
  if (!inside) {
    return;
  }
  const __nv_fp8_e4m3 scale(*tensor_scale * (peak * (1.0f / kFp4Max)));
  if (pair % kLanesPerBlock == 0) {
    scales[pair / kLanesPerBlock] = scale;
  }
  const float step = static_cast<float>(scale) / *tensor_scale;
  codes[pair] = step > 0.0f ? to_e2m1(low / step) | to_e2m1(high / step) << 4 : 0;
}
