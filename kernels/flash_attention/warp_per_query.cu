// The same attention without tensor cores: a warp for each query and each 32 columns of the values,
// and a lane for each key of a tile. Launch it with D threads for each query.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/dot.cuh"
#include "../common/reduce.cuh"
#include "exp2.cuh"

template <typename T, int D>
__global__ void flash_attention(T* y, const T* q, const T* k, const T* v, const bool* keep,
                                int queries, int keys, int group, float sm_scale) {
  static_assert(D % kWarpSize == 0, "a lane sums one column of the values");
  const size_t head = blockIdx.z * gridDim.y + blockIdx.y;
  const size_t row = (head * queries + blockIdx.x) * D;
  k += head / group * keys * D;
  v += head / group * keys * D;
  const int visible_keys = blockIdx.x + keys - queries + 1;
  const float to_base_2 = sm_scale * 1.4426950408889634f;

  float peak = -CUDART_INF_F;
  float total = 0.0f;
  float sum = 0.0f;
  for (int first = 0; first < visible_keys; first += kWarpSize) {
    const int key = first + threadIdx.x % kWarpSize;
    const bool visible = key < visible_keys && keep[blockIdx.z * keys + key];
    const float score = visible ? dot<D>(q + row, k + key * D) : -CUDART_INF_F;
    const float before = peak;
    peak = fmaxf(peak, warp_max(score));
    const float shift = peak == -CUDART_INF_F ? 0.0f : peak * to_base_2;
    const float kept = exp2f(before * to_base_2 - shift);
    const float weight = power_of_two(score * to_base_2 - shift);
    total = total * kept + warp_sum(weight);
    sum *= kept;
    const float rounded = static_cast<float>(static_cast<T>(weight));
    for (int i = 0; i < min(kWarpSize, visible_keys - first); ++i) {
      const float value = static_cast<float>(v[(first + i) * D + threadIdx.x]);
      sum += __shfl_sync(kAllLanes, rounded, i) * value;
    }
  }
  y[row + threadIdx.x] = static_cast<T>(total > 0.0f ? sum / total : 0.0f);
}
