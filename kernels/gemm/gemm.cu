// A linear layer, y = x * transpose(weight) + bias, on tensor cores through ldmatrix and mma.
// Launch it with 128 threads for each 32 x 32 outputs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/mma.cuh"
#include "tile.cuh"

template <typename T>
__global__ void gemm(T* __restrict__ y, const T* __restrict__ x, const T* __restrict__ weight,
                     const T* __restrict__ bias, int m, int n, int k) {
  __shared__ __align__(32) T x_tile[kTile][kPitch];
  __shared__ __align__(32) T weight_tile[kTile][kPitch];
  const int lane = threadIdx.x % 32;
  const int warp_row = threadIdx.x / 64 * kFragment;
  const int warp_column = threadIdx.x / 32 % 2 * kFragment;

  float sums[2][4] = {};
  for (int first = 0; first < k; first += kTile) {
    load_tile(x_tile, x, blockIdx.y * kTile, m, first, k);
    load_tile(weight_tile, weight, blockIdx.x * kTile, n, first, k);
    __syncthreads();
    for (int step = 0; step < kTile; step += kFragment) {
      unsigned a[4];
      unsigned b[4];
      load_fragment(a, &x_tile[warp_row + lane % 16][step + lane / 16 * 8]);
      load_fragment(b, &weight_tile[warp_column + lane % 16][step + lane / 16 * 8]);
      mma(sums[0], a, b[0], b[2], x);
      mma(sums[1], a, b[1], b[3], x);
    }
    __syncthreads();
  }

#pragma unroll
  for (int half = 0; half < 2; ++half) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = blockIdx.y * kTile + warp_row + lane / 4 + i / 2 * 8;
      const int column = blockIdx.x * kTile + warp_column + half * 8 + lane % 4 * 2 + i % 2;
      if (row < m && column < n) {
        y[static_cast<size_t>(row) * n + column] =
            static_cast<T>(sums[half][i] + static_cast<float>(bias[column]));
      }
    }
  }
}
