// Group FP8 with a block for each group and a thread for each element.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "../common/reduce.cuh"

constexpr int kGroupSize = 128;
constexpr float kFp8Max = 448.0f;
constexpr float kSmallestPeak = 1e-10f;  // Keeps the scale of a group of zeros positive.

template <typename T>
__global__ void fp8_group(__nv_fp8_e4m3* __restrict__ codes, float* __restrict__ scales,
                          const T* __restrict__ x) {
  const size_t i = static_cast<size_t>(blockIdx.x) * kGroupSize + threadIdx.x;
  const float value = static_cast<float>(x[i]);
  const float scale = fmaxf(block_max(fabsf(value)), kSmallestPeak) * (1.0f / kFp8Max);
  if (threadIdx.x == 0) {
    scales[blockIdx.x] = scale;
  }
  codes[i] = __nv_fp8_e4m3(value * (1.0f / scale));
}
