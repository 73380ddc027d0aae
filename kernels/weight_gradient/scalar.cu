// The weight's gradient without tensor cores: a thread for each element adds every token in turn.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void weight_gradient(float* dweight, const T* dy, const T* x, int tokens, int n, int k) {
  const int element = blockIdx.x * blockDim.x + threadIdx.x;
  if (element >= n * k) {
    return;
  }
  float sum = 0.0f;
  for (size_t token = 0; token < tokens; ++token) {
    sum += static_cast<float>(dy[token * n + element / k]) *
           static_cast<float>(x[token * k + element % k]);
  }
  dweight[element] = sum;
}
