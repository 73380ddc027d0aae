// The gradients of LayerNorm with no atomics: a block for each row of dx, and a thread for each
// column of the other two.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void input_gradient(T* __restrict__ dx, const T* __restrict__ dy,
                               const T* __restrict__ x, const T* __restrict__ weight,
                               const float* __restrict__ means, const float* __restrict__ rstds,
                               int width) {
  const size_t start = static_cast<size_t>(blockIdx.x) * width;
  const float mean = means[blockIdx.x];
  const float rstd = rstds[blockIdx.x];
  const auto normalised = [&](int i) { return (static_cast<float>(x[start + i]) - mean) * rstd; };
  const auto weighted = [&](int i) {
    return static_cast<float>(dy[start + i]) * static_cast<float>(weight[i]);
  };

  float total = 0.0f;
  float dot = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    total += weighted(i);
    dot += weighted(i) * normalised(i);
  }
  const float shift = block_sum(total) / width;
  const float projection = block_sum(dot) / width;

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    dx[start + i] = static_cast<T>((weighted(i) - shift - normalised(i) * projection) * rstd);
  }
}

template <typename T>
__global__ void parameter_gradients(float* __restrict__ dweight, float* __restrict__ dbias,
                                    const T* __restrict__ dy, const T* __restrict__ x,
                                    const float* __restrict__ means,
                                    const float* __restrict__ rstds, int rows, int width) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= width) {
    return;
  }
  float weight_total = 0.0f;
  float bias_total = 0.0f;
  for (int row = 0; row < rows; ++row) {
    const size_t at = static_cast<size_t>(row) * width + column;
    const float upstream = static_cast<float>(dy[at]);
    weight_total += upstream * ((static_cast<float>(x[at]) - means[row]) * rstds[row]);
    bias_total += upstream;
  }
  dweight[column] = weight_total;
  dbias[column] = bias_total;
}
