// Quantizes 16-bit floats to MXFP8: e4m3 codes, and for each 32 a power-of-two scale that is
// rounded up, so that no code clips. One warp takes one block of 32.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "../common/reduce.cuh"

constexpr int kBlockSize = 32;
constexpr float kFp8Max = 448.0f;
constexpr float kSmallestScale = 0x1p-126f;
constexpr int kExponentBias = 127;

template <typename T>
__global__ void mxfp8(__nv_fp8_storage_t* __restrict__ codes, unsigned char* __restrict__ scales,
                      const T* __restrict__ x, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) {
    return;
  }
  const float value = static_cast<float>(x[i]);
  const float needed = fmaxf(warp_max(fabsf(value)) / kFp8Max, kSmallestScale);
  // A 16-bit peak is never so close above a power of two that log2f would round onto it.
  const int exponent = static_cast<int>(ceilf(log2f(needed)));
  if (i % kBlockSize == 0) {
    scales[i / kBlockSize] = static_cast<unsigned char>(exponent + kExponentBias);
  }
  codes[i] = __nv_cvt_float_to_fp8(ldexpf(value, -exponent), __NV_SATFINITE, __NV_E4M3);
}
