// The gated product without tensor cores: a thread for each output.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/dot.cuh"

template <typename T>
__global__ void gated_gemm(T* y, const T* x, const T* gate, const T* up, int m, int n, int k) {
  const size_t index = blockIdx.x * blockDim.x + threadIdx.x;
  const size_t row = index / n;
  const size_t column = index % n;
  if (row >= m) {
    return;
  }
  float gate_sum = 0.0f;
  float up_sum = 0.0f;
  for (int first = 0; first < k; first += 16) {
    gate_sum += dot<16>(x + row * k + first, gate + column * k + first);
    up_sum += dot<16>(x + row * k + first, up + column * k + first);
  }
  const float sigmoid = 1.0f / (1.0f + expf(-gate_sum));
  y[index] = static_cast<T>(gate_sum * up_sum * sigmoid);
}
