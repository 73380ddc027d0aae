// MXFP8 with a thread for each block of 32, which rounds the scale up on its bits.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

constexpr int kBlockSize = 32;
constexpr float kFp8Max = 448.0f;
constexpr float kSmallestScale = 0x1p-126f;
constexpr int kExponentBias = 127;
constexpr int kFractionBits = 23;

template <typename T>
__global__ void mxfp8(__nv_fp8_e4m3* __restrict__ codes, unsigned char* __restrict__ scales,
                      const T* __restrict__ x, int blocks) {
  const int block = blockIdx.x * blockDim.x + threadIdx.x;
  if (block >= blocks) {
    return;
  }
  x += static_cast<size_t>(block) * kBlockSize;
  codes += static_cast<size_t>(block) * kBlockSize;

  float peak = 0.0f;
  for (int i = 0; i < kBlockSize; ++i) {
    peak = fmaxf(peak, fabsf(static_cast<float>(x[i])));
  }
  const unsigned needed = __float_as_uint(fmaxf(peak / kFp8Max, kSmallestScale));
  const unsigned biased = (needed + (1u << kFractionBits) - 1) >> kFractionBits;
  scales[block] = static_cast<unsigned char>(biased);

  const float inverse = __uint_as_float((2 * kExponentBias - biased) << kFractionBits);
#pragma unroll 1
  for (int i = 0; i < kBlockSize; ++i) {
    codes[i] = __nv_fp8_e4m3(static_cast<float>(x[i]) * inverse);
  }
}
