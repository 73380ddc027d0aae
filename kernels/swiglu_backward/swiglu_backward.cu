// The gradients of silu(gate) * up, computed in f32.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void swiglu_backward(T* __restrict__ dgate, T* __restrict__ dup,
                                const T* __restrict__ dy, const T* __restrict__ gate,
                                const T* __restrict__ up, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) {
    const float x = static_cast<float>(gate[i]);
    const float upstream = static_cast<float>(dy[i]);
    const float sigmoid = 1.0f / (1.0f + expf(-x));
    const float slope = sigmoid * (1.0f + x * (1.0f - sigmoid));
    dgate[i] = static_cast<T>(upstream * static_cast<float>(up[i]) * slope);
    dup[i] = static_cast<T>(upstream * (x * sigmoid));
  }
}
