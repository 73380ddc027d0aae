// The layer with 4-bit weights, with a thread for each output.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void int4_gemv(T* y, const T* x, const unsigned char* codes, const T* scales, int n,
                          int k) {
  const size_t column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n) {
    return;
  }
  float sum = 0.0f;
  for (int i = 0; i < k; ++i) {
    const int byte = codes[(column * k + i) / 2];
    const int code = i % 2 == 0 ? byte % 16 : byte / 16;
    const float weight = (code - 8) * static_cast<float>(scales[(column * k + i) / 128]);
    sum += weight * static_cast<float>(x[static_cast<size_t>(blockIdx.y) * k + i]);
  }
  y[static_cast<size_t>(blockIdx.y) * n + column] = static_cast<T>(sum);
}
