// The DoRA composition with a thread for each column, which forms both factors once.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void dora(T* delta, const T* base, const T* lora, const float* g, int m, int n,
                     float scaling) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n) {
    return;
  }
  const float excess = g[column] - 1.0f;
  const float gain = g[column] * scaling;
  for (size_t at = column; at < static_cast<size_t>(m) * n; at += n) {
    delta[at] = static_cast<T>(
        fmaf(excess, static_cast<float>(base[at]), gain * static_cast<float>(lora[at])));
  }
}
