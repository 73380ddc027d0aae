// Reductions over a warp or a block. Every thread must call them, and every thread gets the result.
// Blocks are one-dimensional, and a whole number of warps.
#pragma once

#include <math_constants.h>

constexpr int kWarpSize = 32;
constexpr int kMaxWarps = 32;
constexpr unsigned kAllLanes = 0xffffffffu;

__device__ inline float warp_sum(float value) {
  for (int offset = kWarpSize / 2; offset > 0; offset /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, offset);
  }
  return value;
}

__device__ inline float warp_max(float value) {
  for (int offset = kWarpSize / 2; offset > 0; offset /= 2) {
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, offset));
  }
  return value;
}

__device__ inline float block_sum(float value) {
  __shared__ float partials[kMaxWarps];
  const int lane = threadIdx.x % kWarpSize;
  value = warp_sum(value);
  if (lane == 0) {
    partials[threadIdx.x / kWarpSize] = value;
  }
  __syncthreads();
  value = lane < blockDim.x / kWarpSize ? partials[lane] : 0.0f;
  __syncthreads();  // The next call writes the partials again.
  return warp_sum(value);
}

__device__ inline float block_max(float value) {
  __shared__ float partials[kMaxWarps];
  const int lane = threadIdx.x % kWarpSize;
  value = warp_max(value);
  if (lane == 0) {
    partials[threadIdx.x / kWarpSize] = value;
  }
  __syncthreads();
  value = lane < blockDim.x / kWarpSize ? partials[lane] : -CUDART_INF_F;
  __syncthreads();  // The next call writes the partials again.
  return warp_max(value);
}
