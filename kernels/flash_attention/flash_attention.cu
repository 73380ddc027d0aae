// Causal attention with an online softmax, on tensor cores. Query heads share key heads in groups,
// `keep` hides padded keys, and a query that sees no key gives zeros. The last query sees the last
// key. Launch it with 64 threads for each 32 queries of each head and batch.
#include <math_constants.h>

#include "../common/attention.cuh"
#include "exp2.cuh"

constexpr float kLog2E = 1.4426950408889634f;

// Four neighbouring lanes share a query.
__device__ inline float quad_max(float value) {
  value = fmaxf(value, __shfl_xor_sync(0xffffffffu, value, 1));
  return fmaxf(value, __shfl_xor_sync(0xffffffffu, value, 2));
}

__device__ inline float quad_sum(float value) {
  value += __shfl_xor_sync(0xffffffffu, value, 1);
  return value + __shfl_xor_sync(0xffffffffu, value, 2);
}

template <typename T, int D>
__global__ void flash_attention(T* __restrict__ y, const T* __restrict__ q, const T* __restrict__ k,
                                const T* __restrict__ v, const bool* __restrict__ keep, int queries,
                                int keys, int group, float sm_scale) {
  __shared__ Tile<T, D> q_tile;
  __shared__ Tile<T, D> k_tile;
  __shared__ Tile<T, D> v_tile;
  const size_t head = blockIdx.z * gridDim.y + blockIdx.y;
  q += head * queries * D;
  y += head * queries * D;
  k += head / group * keys * D;
  v += head / group * keys * D;
  keep += blockIdx.z * keys;
  const int first_query = blockIdx.x * kTileRows;
  const int upper_query = first_query + threadIdx.x / 32 * kWarpQueries + threadIdx.x % 32 / 4;
  const int diagonal = keys - queries;
  const int visible_keys = min(keys, first_query + kTileRows + diagonal);
  const float to_base_2 = sm_scale * kLog2E;

  float peaks[2] = {-CUDART_INF_F, -CUDART_INF_F};
  float totals[2] = {};
  float sums[D / 8][4] = {};
  start_copy(q_tile, q, first_query, queries);
  for (int first_key = 0; first_key < visible_keys; first_key += kTileRows) {
    start_copy(k_tile, k, first_key, keys);
    start_copy(v_tile, v, first_key, keys);
    finish_copies();
    float scores[kTileRows / 8][4] = {};
    add_scores(scores, q_tile, k_tile);

#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int last_key = min(upper_query + 8 * half + diagonal, keys - 1);
      float peak = peaks[half];
#pragma unroll
      for (int i = 0; i < kTileRows / 4; ++i) {
        const int key = first_key + i / 2 * 8 + threadIdx.x % 4 * 2 + i % 2;
        float& score = scores[i / 2][2 * half + i % 2];
        score = key <= last_key && keep[key] ? score : -CUDART_INF_F;
        peak = fmaxf(peak, score);
      }
      peak = quad_max(peak);
      const float shift = peak == -CUDART_INF_F ? 0.0f : peak * to_base_2;
      const float kept = exp2f(peaks[half] * to_base_2 - shift);
      peaks[half] = peak;
      totals[half] *= kept;
#pragma unroll
      for (int i = 0; i < kTileRows / 4; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        score = power_of_two(score * to_base_2 - shift);
        totals[half] += score;
      }
#pragma unroll
      for (int i = 0; i < D / 4; ++i) {
        sums[i / 2][2 * half + i % 2] *= kept;
      }
    }
    add_values(sums, scores, v_tile);
    __syncthreads();  // The next round overwrites the tiles.
  }

#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float total = quad_sum(totals[half]);
    const int query = upper_query + 8 * half;
    if (query < queries) {
      store_row(y + query * D, sums, half, total > 0.0f ? 1.0f / total : 0.0f);
    }
  }
}
