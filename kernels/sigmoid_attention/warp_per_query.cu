// Sigmoid attention without tensor cores: a warp for each query, and a lane for each key in turn.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/dot.cuh"

template <typename T, int D>
__global__ void sigmoid_attention(T* y, const T* q, const T* k, const T* v, int queries, int keys,
                                  float sm_scale, float bias) {
  static_assert(D == 32, "a lane sums one column of the values");
  const size_t row = (static_cast<size_t>(blockIdx.y) * queries + blockIdx.x) * D;
  k += static_cast<size_t>(blockIdx.y) * keys * D;
  v += static_cast<size_t>(blockIdx.y) * keys * D;
  const int visible_keys = blockIdx.x + keys - queries + 1;

  float sum = 0.0f;
  for (int first = 0; first < visible_keys; first += 32) {
    const int key = min(first + static_cast<int>(threadIdx.x), visible_keys - 1);
    const float logit = dot<D>(q + row, k + key * D) * sm_scale + bias;
    const float weight = static_cast<float>(static_cast<T>(1.0f / (1.0f + expf(-logit))));
    for (int i = 0; i < min(32, visible_keys - first); ++i) {
      const float value = static_cast<float>(v[(first + i) * D + threadIdx.x]);
      sum += __shfl_sync(0xffffffffu, weight, i) * value;
    }
  }
  y[row + threadIdx.x] = static_cast<T>(sum);
}
