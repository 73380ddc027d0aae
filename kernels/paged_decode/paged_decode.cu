// Attention of one new token over a paged cache, with the keys split between blocks.
// Launch attend_split with one warp for each split, head and sequence, and then merge_splits with
// one warp for each head and sequence.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/dot.cuh"
#include "../common/reduce.cuh"

constexpr int kHeadSize = kWarpSize;  // A lane sums one column of the values.

// A split leaves its largest score, the total of its weights, and its weighted values.
template <typename T>
__global__ void attend_split(float* __restrict__ peaks, float* __restrict__ totals,
                             float* __restrict__ sums, const T* __restrict__ q,
                             const T* __restrict__ k_cache, const T* __restrict__ v_cache,
                             const int* __restrict__ page_table, const int* __restrict__ lengths,
                             int key_heads, int page_size, int max_pages, float sm_scale) {
  const int head = blockIdx.z * gridDim.y + blockIdx.y;
  const int key_head = blockIdx.y / (gridDim.y / key_heads);
  const int length = lengths[blockIdx.z];
  const int split_size = (length + gridDim.x - 1) / gridDim.x;
  const int begin = blockIdx.x * split_size;
  const int end = min(begin + split_size, length);
  page_table += blockIdx.z * max_pages;

  float peak = -CUDART_INF_F;
  float total = 0.0f;
  float sum = 0.0f;
  for (int first = begin; first < end; first += kWarpSize) {
    const int token = first + threadIdx.x;
    size_t row = 0;
    float score = -CUDART_INF_F;
    if (token < end) {
      const size_t slot = page_table[token / page_size] * page_size + token % page_size;
      row = (slot * key_heads + key_head) * kHeadSize;
      score = dot<kHeadSize>(q + head * kHeadSize, k_cache + row) * sm_scale;
    }
    const float new_peak = fmaxf(peak, warp_max(score));
    const float kept = __expf(peak - new_peak);
    const float weight = __expf(score - new_peak);
    peak = new_peak;
    total = total * kept + warp_sum(weight);
    sum *= kept;
    for (int i = 0; i < min(kWarpSize, end - first); ++i) {
      const T value = v_cache[__shfl_sync(kAllLanes, row, i) + threadIdx.x];
      sum += __shfl_sync(kAllLanes, weight, i) * static_cast<float>(value);
    }
  }

  const int split = head * gridDim.x + blockIdx.x;
  sums[split * kHeadSize + threadIdx.x] = sum;
  if (threadIdx.x == 0) {
    peaks[split] = peak;
    totals[split] = total;
  }
}

template <typename T>
__global__ void merge_splits(T* __restrict__ y, const float* __restrict__ peaks,
                             const float* __restrict__ totals, const float* __restrict__ sums,
                             int splits) {
  const int first = blockIdx.x * splits;
  float peak = -CUDART_INF_F;
  for (int split = first; split < first + splits; ++split) {
    peak = fmaxf(peak, peaks[split]);
  }
  float total = 0.0f;
  float sum = 0.0f;
  for (int split = first; split < first + splits; ++split) {
    const float share = __expf(peaks[split] - peak);
    total += share * totals[split];
    sum += share * sums[split * kHeadSize + threadIdx.x];
  }
  y[blockIdx.x * kHeadSize + threadIdx.x] = static_cast<T>(sum / total);
}
