// The running total of a row's softmax, which a sampler searches for its random number or for the
// cut of top-p. One block takes one row, and scans it a stretch of blockDim.x classes at a time.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

// Each lane gets the sum of its own value and those of the lanes before it.
__device__ inline float warp_scan(float value) {
  for (int offset = 1; offset < kWarpSize; offset *= 2) {
    const float before = __shfl_up_sync(kAllLanes, value, offset);
    if (threadIdx.x % kWarpSize >= offset) {
      value += before;
    }
  }
  return value;
}

template <typename T>
__global__ void cumulative_probability(float* __restrict__ y, const T* __restrict__ logits,
                                       int classes) {
  __shared__ float warp_totals[kMaxWarps];
  const int warp = threadIdx.x / kWarpSize;
  const int lane = threadIdx.x % kWarpSize;
  const int warps = blockDim.x / kWarpSize;
  logits += static_cast<size_t>(blockIdx.x) * classes;
  y += static_cast<size_t>(blockIdx.x) * classes;

  float peak = -CUDART_INF_F;
  for (int i = threadIdx.x; i < classes; i += blockDim.x) {
    peak = fmaxf(peak, static_cast<float>(logits[i]));
  }
  peak = block_max(peak);
  float total = 0.0f;
  for (int i = threadIdx.x; i < classes; i += blockDim.x) {
    total += __expf(static_cast<float>(logits[i]) - peak);
  }
  const float scale = 1.0f / block_sum(total);

  float carry = 0.0f;
  for (int first = 0; first < classes; first += blockDim.x) {
    const int i = first + threadIdx.x;
    const float probability =
        i < classes ? __expf(static_cast<float>(logits[i]) - peak) * scale : 0.0f;
    const float within_warp = warp_scan(probability);
    if (lane == kWarpSize - 1) {
      warp_totals[warp] = within_warp;
    }
    __syncthreads();
    const float across_warps = warp_scan(lane < warps ? warp_totals[lane] : 0.0f);
    const float earlier = __shfl_sync(kAllLanes, across_warps, max(warp - 1, 0));
    if (i < classes) {
      y[i] = carry + (warp > 0 ? earlier + within_warp : within_warp);
    }
    carry += __shfl_sync(kAllLanes, across_warps, warps - 1);
    __syncthreads();  // The next round writes the totals again.
  }
}
