// The gradient of a linear layer's weight, transpose(dy) * x, in f32. The sum runs over tokens and
// is far longer than the output is wide, so blocks split it, and a second launch adds their parts.
// Launch partial_gradient with 128 threads for each 32 x 32 outputs of each split.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/mma.cuh"
#include "../gemm/tile.cuh"

template <typename T>
__global__ void partial_gradient(float* __restrict__ parts, const T* __restrict__ dy,
                                 const T* __restrict__ x, int tokens, int n, int k) {
  __shared__ __align__(32) T dy_tile[kTile][kPitch];
  __shared__ __align__(32) T x_tile[kTile][kPitch];
  const int lane = threadIdx.x % 32;
  const int warp_row = threadIdx.x / 64 * kFragment;
  const int warp_column = threadIdx.x / 32 % 2 * kFragment;

  float sums[2][4] = {};
  for (int first = blockIdx.z * kTile; first < tokens; first += gridDim.z * kTile) {
    load_tile(dy_tile, dy, first, tokens, blockIdx.y * kTile, n);
    load_tile(x_tile, x, first, tokens, blockIdx.x * kTile, k);
    __syncthreads();
    // Both tiles have a token in each row, so both are transposed as they are loaded.
    for (int step = 0; step < kTile; step += kFragment) {
      unsigned a[4];
      unsigned b[4];
      load_fragment_transposed(
          a, &dy_tile[step + lane / 16 * 8 + lane % 8][warp_row + lane / 8 % 2 * 8]);
      load_fragment_transposed(b, &x_tile[step + lane % 16][warp_column + lane / 16 * 8]);
      mma(sums[0], a, b[0], b[1], x);
      mma(sums[1], a, b[2], b[3], x);
    }
    __syncthreads();
  }

  parts += static_cast<size_t>(blockIdx.z) * n * k;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = blockIdx.y * kTile + warp_row + lane / 4 + i / 2 * 8;
      const int column = blockIdx.x * kTile + warp_column + half * 8 + lane % 4 * 2 + i % 2;
      if (row < n && column < k) {
        parts[static_cast<size_t>(row) * k + column] = sums[half][i];
      }
    }
  }
}

__global__ void add_splits(float* __restrict__ dweight, const float* __restrict__ parts, int splits,
                           int elements) {
  const int element = blockIdx.x * blockDim.x + threadIdx.x;
  if (element < elements) {
    float total = 0.0f;
    for (int split = 0; split < splits; ++split) {
      total += parts[static_cast<size_t>(split) * elements + element];
    }
    dweight[element] = total;
  }
}
