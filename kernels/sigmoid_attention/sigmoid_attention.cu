// Causal attention whose weights are sigmoid(score + bias), with no normalisation. The last query
// sees the last key. Launch it with 64 threads for each 32 queries of each head.
#include "../common/attention.cuh"

template <typename T, int D>
__global__ void sigmoid_attention(T* __restrict__ y, const T* __restrict__ q,
                                  const T* __restrict__ k, const T* __restrict__ v, int queries,
                                  int keys, float sm_scale, float bias) {
  __shared__ Tile<T, D> q_tile;
  __shared__ Tile<T, D> k_tile;
  __shared__ Tile<T, D> v_tile;
  const size_t head = blockIdx.y;
  const int first_query = blockIdx.x * kTileRows;
  const int upper_query = first_query + threadIdx.x / 32 * kWarpQueries + threadIdx.x % 32 / 4;
  const int diagonal = keys - queries;
  const int visible_keys = min(keys, first_query + kTileRows + diagonal);

  float sums[D / 8][4] = {};
  start_copy(q_tile, q + head * queries * D, first_query, queries);
  for (int first_key = 0; first_key < visible_keys; first_key += kTileRows) {
    start_copy(k_tile, k + head * keys * D, first_key, keys);
    start_copy(v_tile, v + head * keys * D, first_key, keys);
    finish_copies();
    float scores[kTileRows / 8][4] = {};
    add_scores(scores, q_tile, k_tile);
#pragma unroll
    for (int j = 0; j < kTileRows / 8; ++j) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int key = first_key + 8 * j + threadIdx.x % 4 * 2 + i % 2;
        const float weight = 1.0f / (1.0f + __expf(-(scores[j][i] * sm_scale + bias)));
        scores[j][i] = key <= upper_query + i / 2 * 8 + diagonal ? weight : 0.0f;
      }
    }
    add_values(sums, scores, v_tile);
    __syncthreads();  // The next round overwrites the tiles.
  }

#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int query = upper_query + 8 * half;
    if (query < queries) {
      store_row(y + (head * queries + query) * D, sums, half, 1.0f);
    }
  }
}
