// x * transpose(weight) from FP8 codes. Each row of x has a scale for every 128 columns, and the
// weight has one for every block of `block_rows` x 128. The codes are widened to f16, which is
// exact, so that the tensor cores keep f32 sums; each group's sum is then scaled and added apart.
// Launch it with one warp for each 16 x 8 outputs; k is a multiple of 128.
#include <cuda_fp8.h>

#include "../common/mma.cuh"

constexpr int kGroup = 128;

// Two neighbouring codes of a row, as a register of an f16 fragment.
__device__ inline unsigned load_pair(const __nv_fp8_e4m3* codes) {
  const __half2_raw halves =
      __nv_cvt_fp8x2_to_halfraw2(*reinterpret_cast<const __nv_fp8x2_storage_t*>(codes), __NV_E4M3);
  return halves.x | static_cast<unsigned>(halves.y) << 16;
}

template <typename T>
__global__ void fp8_gemm(T* __restrict__ y, const __nv_fp8_e4m3* __restrict__ x,
                         const __nv_fp8_e4m3* __restrict__ weight,
                         const float* __restrict__ x_scales,
                         const float* __restrict__ weight_scales, int m, int n, int k,
                         int block_rows) {
  const int upper_row = blockIdx.y * 16 + threadIdx.x / 4;
  const int pair = threadIdx.x % 4 * 2;
  // Past an edge the last row is read again, and its results are dropped.
  const size_t rows[2] = {static_cast<size_t>(min(upper_row, m - 1)),
                          static_cast<size_t>(min(upper_row + 8, m - 1))};
  weight += static_cast<size_t>(min(blockIdx.x * 8 + threadIdx.x / 4, n - 1)) * k;
  const int groups = k / kGroup;
  weight_scales += blockIdx.x * 8 / block_rows * groups;

  float sums[4] = {};
  for (int group = 0; group < groups; ++group) {
    float partial[4] = {};
    for (int first = group * kGroup + pair; first < (group + 1) * kGroup; first += 16) {
      unsigned a[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        a[i] = load_pair(x + rows[i % 2] * k + first + i / 2 * 8);
      }
      mma(partial, a, load_pair(weight + first), load_pair(weight + first + 8),
          static_cast<const __half*>(nullptr));
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float scale = x_scales[rows[i / 2] * groups + group] * weight_scales[group];
      sums[i] += partial[i] * scale;
    }
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int row = upper_row + i / 2 * 8;
    const int column = blockIdx.x * 8 + pair + i % 2;
    if (row < m && column < n) {
      y[static_cast<size_t>(row) * n + column] = static_cast<T>(sums[i]);
    }
  }
}
