// Decode attention over clustered keys. A head reads the clusters selected for it exactly, and
// one proxy token stands for all the rest. Launch it with one warp for each head; a cluster holds
// at most 32 tokens, and at most 32 are selected.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/dot.cuh"
#include "tail.cuh"

template <typename T>
__global__ void sparse_decode(T* __restrict__ y, const T* __restrict__ q, const T* __restrict__ k,
                              const T* __restrict__ v, const float* __restrict__ key_means,
                              const float* __restrict__ value_means, const int* __restrict__ counts,
                              const int* __restrict__ selection, int clusters, int capacity,
                              int selected, float sm_scale) {
  q += blockIdx.x * kHeadSize;
  selection += blockIdx.x * selected;

  // The online softmax starts from the proxy. An empty tail scores -inf, and so fades at once.
  const Tail tail = fold_tail(key_means, value_means, counts, clusters, selection, selected);
  float peak = tail_score(tail, static_cast<float>(q[threadIdx.x]), sm_scale);
  float total = 1.0f;
  float sum = tail.value;
  for (int i = 0; i < selected; ++i) {
    const int count = counts[selection[i]];
    const size_t first_row = static_cast<size_t>(selection[i]) * capacity;
    float score = -CUDART_INF_F;
    if (threadIdx.x < count) {
      score = dot<kHeadSize>(q, k + (first_row + threadIdx.x) * kHeadSize) * sm_scale;
    }
    const float new_peak = fmaxf(peak, warp_max(score));
    const float kept = __expf(peak - new_peak);
    const float weight = __expf(score - new_peak);
    peak = new_peak;
    total = total * kept + warp_sum(weight);
    sum *= kept;
    for (int token = 0; token < count; ++token) {
      const T value = v[(first_row + token) * kHeadSize + threadIdx.x];
      sum += __shfl_sync(kAllLanes, weight, token) * static_cast<float>(value);
    }
  }
  y[blockIdx.x * kHeadSize + threadIdx.x] = static_cast<T>(sum / total);
}
