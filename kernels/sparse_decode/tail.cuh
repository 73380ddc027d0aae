// The clusters that a head does not read, as one token. A lane holds one column of each mean.
#pragma once

#include "../common/reduce.cuh"

constexpr int kHeadSize = kWarpSize;

struct Tail {
  int tokens;
  float key;
  float value;
};

__device__ inline Tail fold_tail(const float* key_means, const float* value_means,
                                 const int* counts, int clusters, const int* selection,
                                 int selected) {
  Tail tail{0, 0.0f, 0.0f};
  for (int cluster = 0; cluster < clusters; ++cluster) {
    if (__any_sync(kAllLanes, threadIdx.x < selected && selection[threadIdx.x] == cluster)) {
      continue;
    }
    const float count = static_cast<float>(counts[cluster]);
    tail.tokens += counts[cluster];
    tail.key += count * key_means[cluster * kHeadSize + threadIdx.x];
    tail.value += count * value_means[cluster * kHeadSize + threadIdx.x];
  }
  const float divisor = static_cast<float>(max(tail.tokens, 1));
  return {tail.tokens, tail.key / divisor, tail.value / divisor};
}

// The logarithm makes the token count as many times as the tail has tokens.
__device__ inline float tail_score(const Tail& tail, float query, float sm_scale) {
  return warp_sum(query * tail.key) * sm_scale + logf(static_cast<float>(tail.tokens));
}
