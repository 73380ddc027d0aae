// The two products of attention on tensor cores. A warp holds 16 queries, and meets 32 keys at a
// time. A lane's elements [j][i] are those of query lane / 4 + 8 * (i / 2), in column
// 8 * j + 2 * (lane % 4) + i % 2.
#pragma once

#include "mma.cuh"

constexpr int kWarpQueries = 16;
constexpr int kTileRows = 32;  // Of keys and values, and of the queries of a block of two warps.

template <typename T, int D>
struct alignas(16) Tile {
  T rows[kTileRows][D + 8];  // The padding keeps a column out of one shared-memory bank.
};

// Starts to copy the rows from `first` on, with zeros in place of those past `count`.
template <typename T, int D>
__device__ void start_copy(Tile<T, D>& tile, const T* matrix, int first, int count) {
  constexpr int kChunks = D / 8;
  for (int i = threadIdx.x; i < kTileRows * kChunks; i += blockDim.x) {
    const int row = i / kChunks;
    const int column = i % kChunks * 8;
    const bool inside = first + row < count;
    const unsigned target = __cvta_generic_to_shared(&tile.rows[row][column]);
    const T* source = inside ? matrix + static_cast<size_t>(first + row) * D + column : matrix;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(target), "l"(source), "r"(inside ? 16 : 0)
                 : "memory");
  }
}

__device__ inline void finish_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// scores += this warp's queries * transpose(keys)
template <typename T, int D>
__device__ void add_scores(float (&scores)[kTileRows / 8][4], const Tile<T, D>& queries,
                           const Tile<T, D>& keys) {
  const int lane = threadIdx.x % 32;
  const int query = threadIdx.x / 32 * kWarpQueries + lane % 16;
#pragma unroll
  for (int d = 0; d < D; d += 16) {
    unsigned a[4];
    load_fragment(a, &queries.rows[query][d + lane / 16 * 8]);
#pragma unroll
    for (int j = 0; j < kTileRows / 8; j += 2) {
      unsigned b[4];
      load_fragment(b, &keys.rows[8 * j + lane % 16][d + lane / 16 * 8]);
      mma(scores[j], a, b[0], b[2], keys.rows[0]);
      mma(scores[j + 1], a, b[1], b[3], keys.rows[0]);
    }
  }
}

// sums += weights * values. Two blocks of sums side by side have the layout of one first factor.
template <typename T, int D>
__device__ void add_values(float (&sums)[D / 8][4], const float (&weights)[kTileRows / 8][4],
                           const Tile<T, D>& values) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int key = 0; key < kTileRows; key += 16) {
    T rounded[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      rounded[i] = static_cast<T>(weights[key / 8 + i / 4][i % 4]);
    }
    unsigned a[4];
    memcpy(a, rounded, sizeof a);
#pragma unroll
    for (int j = 0; j < D / 8; j += 2) {
      unsigned b[4];
      load_fragment_transposed(b, &values.rows[key + lane % 16][8 * j + lane / 16 * 8]);
      mma(sums[j], a, b[0], b[1], values.rows[0]);
      mma(sums[j + 1], a, b[2], b[3], values.rows[0]);
    }
  }
}

// Stores the upper or the lower of a lane's two rows.
template <typename T, int kBlocks>
__device__ void store_row(T* row, const float (&sums)[kBlocks][4], int half, float factor) {
#pragma unroll
  for (int j = 0; j < kBlocks; ++j) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      row[8 * j + threadIdx.x % 4 * 2 + i] = static_cast<T>(sums[j][2 * half + i] * factor);
    }
  }
}
