// GeGLU with the tanh form of GELU. Each row holds the gates and then the values that they scale,
// as one fused projection leaves them. One block takes one row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ inline float gelu_tanh(float x) {
  constexpr float kSqrtTwoOverPi = 0.7978845608028654f;
  const float inner = kSqrtTwoOverPi * (x + 0.044715f * x * x * x);
  return 0.5f * x * (1.0f + tanhf(inner));
}

template <typename T>
__global__ void geglu(T* __restrict__ y, const T* __restrict__ x, int width) {
  const T* gate = x + static_cast<size_t>(blockIdx.x) * 2 * width;
  const T* up = gate + width;
  y += static_cast<size_t>(blockIdx.x) * width;

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const T activation = static_cast<T>(gelu_tanh(static_cast<float>(gate[i])));
    y[i] = activation * up[i];
  }
}
