// SwiGLU: silu(gate) * up. The activation is rounded to T first, to match eager PyTorch.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ inline float silu(float x) {
  return x / (1.0f + expf(-x));
}

template <typename T>
__global__ void swiglu(T* __restrict__ y, const T* __restrict__ gate, const T* __restrict__ up,
                       int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {
    const T activation = static_cast<T>(silu(static_cast<float>(gate[i])));
    y[i] = static_cast<T>(static_cast<float>(activation) * static_cast<float>(up[i]));
  }
}
