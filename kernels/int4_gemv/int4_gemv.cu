// A linear layer with 4-bit weights, for the few tokens of a decoding step. A byte holds two codes,
// the earlier in its low half. A weight is (code - 8) times the scale of its group of 128.
// Launch it with a warp for each output, and a row of blocks for each token; k is a multiple of
// 128.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"
#include "../common/vector.cuh"

constexpr int kGroup = 128;
constexpr int kCodesPerWord = 8;
constexpr int kZeroPoint = 8;

template <typename T>
__global__ void int4_gemv(T* __restrict__ y, const T* __restrict__ x,
                          const unsigned char* __restrict__ codes, const T* __restrict__ scales,
                          int n, int k) {
  const int lane = threadIdx.x % kWarpSize;
  const int column = (blockIdx.x * blockDim.x + threadIdx.x) / kWarpSize;
  if (column >= n) {
    return;
  }
  const unsigned* words =
      reinterpret_cast<const unsigned*>(codes + static_cast<size_t>(column) * (k / 2));
  scales += static_cast<size_t>(column) * (k / kGroup);
  x += static_cast<size_t>(blockIdx.y) * k;

  float sum = 0.0f;
  for (int first = lane * kCodesPerWord; first < k; first += kWarpSize * kCodesPerWord) {
    const unsigned word = words[first / kCodesPerWord];
    const Vector<T> values = load_vector(x + first);
    const float scale = static_cast<float>(scales[first / kGroup]);
#pragma unroll
    for (int i = 0; i < kCodesPerWord; ++i) {
      const int code = word >> 4 * i & 0xf;
      const float weight = static_cast<float>(code - kZeroPoint) * scale;
      sum += weight * static_cast<float>(values.elements[i]);
    }
  }
  sum = warp_sum(sum);
  if (lane == 0) {
    y[static_cast<size_t>(blockIdx.y) * n + column] = static_cast<T>(sum);
  }
}
