// The gradients of SwiGLU in a grid-stride loop, with a sigmoid whose exponential never overflows.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

__device__ inline float stable_sigmoid(float x) {
  const float decay = expf(-fabsf(x));
  return (x >= 0.0f ? 1.0f : decay) / (1.0f + decay);
}

template <typename T>
__global__ void swiglu_backward(T* __restrict__ dgate, T* __restrict__ dup,
                                const T* __restrict__ dy, const T* __restrict__ gate,
                                const T* __restrict__ up, int count) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const float x = static_cast<float>(gate[i]);
    const float sigmoid = stable_sigmoid(x);
    const float scaled = static_cast<float>(dy[i]) * sigmoid;
    dgate[i] = static_cast<T>(scaled * static_cast<float>(up[i]) * fmaf(x, 1.0f - sigmoid, 1.0f));
    dup[i] = static_cast<T>(scaled * x);
  }
}
