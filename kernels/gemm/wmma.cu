// The linear layer through the wmma interface.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

#include "tile.cuh"

namespace wmma = nvcuda::wmma;

template <typename T>
__global__ void gemm(T* __restrict__ y, const T* __restrict__ x, const T* __restrict__ weight,
                     const T* __restrict__ bias, int m, int n, int k) {
  __shared__ __align__(32) T x_tile[kTile][kPitch];
  __shared__ __align__(32) T weight_tile[kTile][kPitch];
  __shared__ __align__(32) float y_tile[kTile][kTile];
  const int warp_row = threadIdx.x / 64 * kFragment;
  const int warp_column = threadIdx.x / 32 % 2 * kFragment;

  wmma::fragment<wmma::matrix_a, kFragment, kFragment, kFragment, T, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, kFragment, kFragment, kFragment, T, wmma::col_major> b;
  wmma::fragment<wmma::accumulator, kFragment, kFragment, kFragment, float> sums;
  wmma::fill_fragment(sums, 0.0f);
  for (int first = 0; first < k; first += kTile) {
    load_tile(x_tile, x, blockIdx.y * kTile, m, first, k);
    load_tile(weight_tile, weight, blockIdx.x * kTile, n, first, k);
    __syncthreads();
    for (int step = 0; step < kTile; step += kFragment) {
      wmma::load_matrix_sync(a, &x_tile[warp_row][step], kPitch);
      wmma::load_matrix_sync(b, &weight_tile[warp_column][step], kPitch);
      wmma::mma_sync(sums, a, b, sums);
    }
    __syncthreads();
  }
  wmma::store_matrix_sync(&y_tile[warp_row][warp_column], sums, kTile, wmma::mem_row_major);
  __syncthreads();

  for (int i = threadIdx.x; i < kTile * kTile; i += blockDim.x) {
    const int row = blockIdx.y * kTile + i / kTile;
    const int column = blockIdx.x * kTile + i % kTile;
    if (row < m && column < n) {
      y[static_cast<size_t>(row) * n + column] =
          static_cast<T>(y_tile[i / kTile][i % kTile] + static_cast<float>(bias[column]));
    }
  }
}
