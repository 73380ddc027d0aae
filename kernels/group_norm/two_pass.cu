// GroupNorm and SiLU with one pass for the mean and another for the variance.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void group_norm(T* y, const T* x, const T* weight, const T* bias, int channels_per_group,
                           int pixels, float eps) {
  const int size = channels_per_group * pixels;
  const size_t start = static_cast<size_t>(blockIdx.y * gridDim.x + blockIdx.x) * size;

  float total = 0.0f;
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    total += static_cast<float>(x[start + i]);
  }
  const float centre = block_sum(total) / size;
  float squares = 0.0f;
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const float delta = static_cast<float>(x[start + i]) - centre;
    squares += delta * delta;
  }
  const float rstd = rsqrtf(block_sum(squares) / size + eps);

  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    const int channel = blockIdx.x * channels_per_group + i / pixels;
    const float scale = rstd * static_cast<float>(weight[channel]);
    const float value =
        (static_cast<float>(x[start + i]) - centre) * scale + static_cast<float>(bias[channel]);
    y[start + i] = static_cast<T>(value * (1.0f / (1.0f + expf(-value))));
  }
}
