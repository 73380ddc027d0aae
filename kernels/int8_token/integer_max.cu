// Per-token INT8 that finds the peak with an integer atomic: floats that are not negative have
// the order of their bits.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr float kInt8Max = 127.0f;
constexpr float kSmallestPeak = 1e-10f;  // Keeps the inverse scale of a row of zeros finite.

template <typename T>
__global__ void int8_token(signed char* __restrict__ codes, float* __restrict__ scales,
                           const T* __restrict__ x, int width) {
  __shared__ unsigned peak_bits;
  if (threadIdx.x == 0) {
    peak_bits = __float_as_uint(kSmallestPeak);
  }
  __syncthreads();

  const size_t start = static_cast<size_t>(blockIdx.x) * width;
  float own_peak = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    own_peak = fmaxf(own_peak, fabsf(static_cast<float>(x[start + i])));
  }
  atomicMax(&peak_bits, __float_as_uint(own_peak));
  __syncthreads();

  const float peak = __uint_as_float(peak_bits);
  if (threadIdx.x == 0) {
    scales[blockIdx.x] = peak / kInt8Max;
  }
  const float inverse = kInt8Max / peak;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    codes[start + i] = static_cast<signed char>(roundf(static_cast<float>(x[start + i]) * inverse));
  }
}
