// LayerNorm that finds the mean and the variance in one pass, by Welford's method.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

struct Moments {
  float count;
  float mean;
  float squares;  // Of the distances from the mean.
};

__device__ inline Moments merge(Moments a, Moments b) {
  const float count = a.count + b.count;
  if (count == 0.0f) {
    return a;
  }
  const float delta = b.mean - a.mean;
  const float share = b.count / count;
  return {count, a.mean + delta * share, a.squares + b.squares + delta * delta * a.count * share};
}

// The result is in lane 0.
__device__ inline Moments warp_merge(Moments moments) {
  for (int offset = kWarpSize / 2; offset > 0; offset /= 2) {
    moments = merge(moments, {__shfl_down_sync(kAllLanes, moments.count, offset),
                              __shfl_down_sync(kAllLanes, moments.mean, offset),
                              __shfl_down_sync(kAllLanes, moments.squares, offset)});
  }
  return moments;
}

__device__ inline Moments block_merge(Moments moments) {
  __shared__ Moments partials[kMaxWarps];
  __shared__ Moments total;
  moments = warp_merge(moments);
  if (threadIdx.x % kWarpSize == 0) {
    partials[threadIdx.x / kWarpSize] = moments;
  }
  __syncthreads();
  if (threadIdx.x < kWarpSize) {
    moments = warp_merge(threadIdx.x < blockDim.x / kWarpSize ? partials[threadIdx.x] : Moments{});
    if (threadIdx.x == 0) {
      total = moments;
    }
  }
  __syncthreads();
  return total;
}

template <typename T>
__global__ void layer_norm(T* __restrict__ y, const T* __restrict__ x, const T* __restrict__ weight,
                           const T* __restrict__ bias, int width, float eps) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  x += row_start;
  y += row_start;

  Moments moments{};
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    moments = merge(moments, {1.0f, static_cast<float>(x[i]), 0.0f});
  }
  moments = block_merge(moments);
  const float rstd = rsqrtf(moments.squares / width + eps);

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float normalised = (static_cast<float>(x[i]) - moments.mean) * rstd;
    y[i] = static_cast<T>(normalised * static_cast<float>(weight[i]) + static_cast<float>(bias[i]));
  }
}
