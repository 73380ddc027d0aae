// The gradients of RMSNorm, in two launches. Each block of the first takes several rows and leaves
// its part of the weight's gradient in f32; the second adds the parts.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void rms_norm_backward(T* __restrict__ dx, float* __restrict__ parts,
                                  const T* __restrict__ dy, const T* __restrict__ x,
                                  const T* __restrict__ weight, const float* __restrict__ rstd,
                                  int rows, int width) {
  float* part = parts + static_cast<size_t>(blockIdx.x) * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    part[i] = 0.0f;
  }

  for (int row = blockIdx.x; row < rows; row += gridDim.x) {
    const size_t start = static_cast<size_t>(row) * width;
    const float scale = rstd[row];

    float dot = 0.0f;
    for (int i = threadIdx.x; i < width; i += blockDim.x) {
      const float normalised = static_cast<float>(x[start + i]) * scale;
      dot += static_cast<float>(dy[start + i]) * static_cast<float>(weight[i]) * normalised;
    }
    const float projection = block_sum(dot) / width;

    for (int i = threadIdx.x; i < width; i += blockDim.x) {
      const float normalised = static_cast<float>(x[start + i]) * scale;
      const float upstream = static_cast<float>(dy[start + i]);
      dx[start + i] = static_cast<T>(
          (upstream * static_cast<float>(weight[i]) - normalised * projection) * scale);
      part[i] += upstream * normalised;
    }
  }
}

template <typename T>
__global__ void add_parts(T* __restrict__ dweight, const float* __restrict__ parts, int count,
                          int width) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column < width) {
    float total = 0.0f;
    for (int part = 0; part < count; ++part) {
      total += parts[static_cast<size_t>(part) * width + column];
    }
    dweight[column] = static_cast<T>(total);
  }
}
