// Quantizes to NVFP4: e2m1 codes, two to a byte, with an e4m3 scale for each 16 and one f32 scale
// for the tensor. The conversion is in software, so it needs no FP4 hardware.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

constexpr int kBlockSize = 16;
constexpr float kFp4Max = 6.0f;

// The magnitudes are 0, 0.5, 1, 1.5, 2, 3, 4 and 6. A tie goes to the even code.
__device__ inline unsigned to_e2m1(float value) {
  const float size = fabsf(value);
  const unsigned code = (size > 0.25f) + (size >= 0.75f) + (size > 1.25f) + (size >= 1.75f) +
                        (size > 2.5f) + (size >= 3.5f) + (size > 5.0f);
  return value < 0.0f ? code | 8u : code;
}

// One thread takes one block of 16.
template <typename T>
__global__ void nvfp4(unsigned char* __restrict__ codes, __nv_fp8_e4m3* __restrict__ scales,
                      const T* __restrict__ x, const float* __restrict__ tensor_scale, int blocks) {
  const int block = blockIdx.x * blockDim.x + threadIdx.x;
  if (block >= blocks) {
    return;
  }
  x += static_cast<size_t>(block) * kBlockSize;
  codes += static_cast<size_t>(block) * kBlockSize / 2;

  float peak = 0.0f;
  for (int i = 0; i < kBlockSize; ++i) {
    peak = fmaxf(peak, fabsf(static_cast<float>(x[i])));
  }
  const __nv_fp8_e4m3 scale(peak / kFp4Max * *tensor_scale);
  scales[block] = scale;

  const float stored = static_cast<float>(scale);
  const float inverse = stored > 0.0f ? *tensor_scale / stored : 0.0f;
  for (int i = 0; i < kBlockSize; i += 2) {
    const unsigned low = to_e2m1(static_cast<float>(x[i]) * inverse);
    const unsigned high = to_e2m1(static_cast<float>(x[i + 1]) * inverse);
    codes[i / 2] = static_cast<unsigned char>(low | high << 4);
  }
}
