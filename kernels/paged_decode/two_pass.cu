// Paged decode in one launch: a block keeps all its scores in shared memory, and normalises them
// before it weighs the values.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/dot.cuh"
#include "../common/reduce.cuh"

template <typename T, int D>
__global__ void paged_decode(T* y, const T* q, const T* k_cache, const T* v_cache,
                             const int* page_table, const int* lengths, int key_heads,
                             int page_size, int max_pages, float sm_scale) {
  extern __shared__ float weights[];
  const int head = blockIdx.y * gridDim.x + blockIdx.x;
  const int length = lengths[blockIdx.y];
  const auto row_of = [&](int token) {
    const size_t page = page_table[blockIdx.y * max_pages + token / page_size];
    const size_t slot = page * page_size + token % page_size;
    return (slot * key_heads + blockIdx.x / (gridDim.x / key_heads)) * D;
  };

  float peak = -CUDART_INF_F;
  for (int token = threadIdx.x; token < length; token += blockDim.x) {
    weights[token] = dot<D>(q + head * D, k_cache + row_of(token)) * sm_scale;
    peak = fmaxf(peak, weights[token]);
  }
  peak = block_max(peak);
  float total = 0.0f;
  for (int token = threadIdx.x; token < length; token += blockDim.x) {
    weights[token] = expf(weights[token] - peak);
    total += weights[token];
  }
  total = block_sum(total);

  if (threadIdx.x < D) {
    float sum = 0.0f;
    for (int token = 0; token < length; ++token) {
      sum += weights[token] / total * static_cast<float>(v_cache[row_of(token) + threadIdx.x]);
    }
    y[head * D + threadIdx.x] = static_cast<T>(sum);
  }
}
