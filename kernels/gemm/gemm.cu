// A linear layer, y = x * transpose(weight) + bias, on tensor cores through ldmatrix and mma.
// Launch it with 128 threads for each 32 x 32 outputs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "tile.cuh"

// Loads 16 x 16 elements as four 8 x 8 matrices. Each lane names one row of one of them.
__device__ inline void load_fragment(unsigned (&fragment)[4], const void* row) {
  const unsigned address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
               : "r"(address)
               : "memory");
}

__device__ inline void mma(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1,
                           const __half* /*format*/) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ inline void mma(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1,
                           const __nv_bfloat16* /*format*/) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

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
