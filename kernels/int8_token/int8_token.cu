// Quantizes to INT8 with one scale for each token. One block takes one row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

constexpr float kInt8Max = 127.0f;
constexpr float kSmallestPeak = 1e-10f;  // Keeps the inverse scale of a row of zeros finite.

template <typename T>
__global__ void int8_token(signed char* __restrict__ codes, float* __restrict__ scales,
                           const T* __restrict__ x, int width) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  x += row_start;
  codes += row_start;

  float peak = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    peak = fmaxf(peak, fabsf(static_cast<float>(x[i])));
  }
  peak = fmaxf(block_max(peak), kSmallestPeak);
  if (threadIdx.x == 0) {
    scales[blockIdx.x] = peak / kInt8Max;
  }

  const float inverse = kInt8Max / peak;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float code = roundf(static_cast<float>(x[i]) * inverse);
    codes[i] = static_cast<signed char>(fminf(fmaxf(code, -kInt8Max), kInt8Max));
  }
}
