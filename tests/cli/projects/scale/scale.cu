#include <cuda_bf16.h>
#include <cuda_fp16.h>

// y = x / mean(|x|), for each row.
template <typename T>
__global__ void scale(T* y, const T* x, int n, float eps) {
  const T* row = x + blockIdx.x * n;
  float sum = 0.0f;
  for (int i = threadIdx.x; i < n; i += 32) {
    sum += fabsf(static_cast<float>(row[i]));
  }
  for (int offset = 16; offset > 0; offset /= 2) {
    sum += __shfl_xor_sync(0xffffffff, sum, offset);
  }
  const float factor = 1.0f / (sum / n + eps);
  for (int i = threadIdx.x; i < n; i += 32) {
    y[blockIdx.x * n + i] = static_cast<T>(static_cast<float>(row[i]) * factor);
  }
}
