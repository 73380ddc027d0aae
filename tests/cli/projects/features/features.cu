// Kernels that between them need everything a launch can say.
#include <cuda_bf16.h>

#include "gain.cuh"

struct Matrix {
  const Element* data;
  int2 extents;
  long stride;
};

enum class Sign { plus, minus };

// total += the row sums of x, by way of dynamic shared memory.
template <Sign sign, bool enabled, int threads>
__global__ void row_sums(float* partials, Matrix x, const float* unused, int last_word) {
  extern __shared__ float staging[];
  float* own = &staging[last_word - threadIdx.x];
  for (int row = blockIdx.x; row < x.extents.x; row += gridDim.x) {
    *own = unused != nullptr ? *unused : 0.0f;
    for (int i = threadIdx.x; i < x.extents.y; i += threads) {
      *own += static_cast<float>(x.data[row * x.stride + i]);
    }
    if (enabled) {
      atomicAdd(&partials[row], sign == Sign::plus ? *own : -*own);
    }
  }
}

__global__ void accumulate(float* total, float* doubled, const float* partials, const float* weight,
                           int stride = 2, const uint2 ratio = make_uint2(6, 3)) {
  const float sum = partials[threadIdx.x];
  total[threadIdx.x] += sum * *weight;
  doubled[threadIdx.x * stride] = sum * gain * (ratio.x / ratio.y - 1);
}
