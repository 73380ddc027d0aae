// Sparse decode in which the warp takes one token at a time, in two passes, and the proxy last.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "tail.cuh"

template <typename T>
__global__ void sparse_decode(T* y, const T* q, const T* k, const T* v, const float* key_means,
                              const float* value_means, const int* counts, const int* selection,
                              int clusters, int capacity, int selected, float sm_scale) {
  selection += blockIdx.x * selected;
  const float query = static_cast<float>(q[blockIdx.x * kHeadSize + threadIdx.x]);
  const auto for_each_token = [&](auto visit) {
    for (int i = 0; i < selected; ++i) {
      for (int token = 0; token < counts[selection[i]]; ++token) {
        const int at = (selection[i] * capacity + token) * kHeadSize + threadIdx.x;
        // Fused with the subtraction of the peak, a huge score would differ between the passes.
        const float score = __fmul_rn(warp_sum(query * static_cast<float>(k[at])), sm_scale);
        visit(score, static_cast<float>(v[at]));
      }
    }
  };
  const Tail tail = fold_tail(key_means, value_means, counts, clusters, selection, selected);
  const float proxy_score = tail_score(tail, query, sm_scale);

  float peak = proxy_score;
  for_each_token([&](float score, float) { peak = fmaxf(peak, score); });
  float total = 0.0f;
  float sum = 0.0f;
  const auto add = [&](float score, float value) {
    const float weight = expf(score - peak);
    total += weight;
    sum += weight * value;
  };
  for_each_token(add);
  add(proxy_score, tail.value);
  y[blockIdx.x * kHeadSize + threadIdx.x] = static_cast<T>(sum / total);
}
