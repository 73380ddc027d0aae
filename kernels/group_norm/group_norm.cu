// GroupNorm followed by SiLU, as in a diffusion model's residual block. The layout is NCHW, so a
// group is contiguous. One block takes one group of one image, and merges Welford's statistics.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

struct Moments {
  float count;
  float mean;
  float squares;  // This is the sum of the squared distances from the mean.
};

__device__ inline Moments merge(Moments a, Moments b) {
  const float count = a.count + b.count;
  const float share = count > 0.0f ? b.count / count : 0.0f;
  const float delta = b.mean - a.mean;
  return {count, a.mean + delta * share, a.squares + b.squares + delta * delta * a.count * share};
}

// Lane 0 gets the result.
__device__ inline Moments warp_merge(Moments own) {
  for (int offset = kWarpSize / 2; offset > 0; offset /= 2) {
    own = merge(own, {__shfl_down_sync(kAllLanes, own.count, offset),
                      __shfl_down_sync(kAllLanes, own.mean, offset),
                      __shfl_down_sync(kAllLanes, own.squares, offset)});
  }
  return own;
}

template <typename T>
__global__ void group_norm(T* __restrict__ y, const T* __restrict__ x, const T* __restrict__ weight,
                           const T* __restrict__ bias, int channels_per_group, int pixels,
                           float eps) {
  __shared__ Moments partials[kMaxWarps];
  __shared__ float centre;
  __shared__ float rstd;
  const int size = channels_per_group * pixels;
  const size_t start = static_cast<size_t>(blockIdx.y * gridDim.x + blockIdx.x) * size;

  Moments own = {};
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const float value = static_cast<float>(x[start + i]);
    const float delta = value - own.mean;
    own.count += 1.0f;
    own.mean += delta / own.count;
    own.squares += delta * (value - own.mean);
  }
  own = warp_merge(own);
  if (threadIdx.x % kWarpSize == 0) {
    partials[threadIdx.x / kWarpSize] = own;
  }
  __syncthreads();
  if (threadIdx.x < kWarpSize) {
    own = warp_merge(threadIdx.x < blockDim.x / kWarpSize ? partials[threadIdx.x] : Moments{});
    if (threadIdx.x == 0) {
      centre = own.mean;
      rstd = rsqrtf(own.squares / size + eps);
    }
  }
  __syncthreads();

  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const int channel = blockIdx.x * channels_per_group + i / pixels;
    const float normalised = (static_cast<float>(x[start + i]) - centre) * rstd;
    const float value =
        normalised * static_cast<float>(weight[channel]) + static_cast<float>(bias[channel]);
    y[start + i] = static_cast<T>(value / (1.0f + __expf(-value)));
  }
}
