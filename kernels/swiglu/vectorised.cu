// SwiGLU with 16-byte loads and stores in a grid-stride loop, and a scalar tail.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/vector.cuh"

template <typename T>
__device__ T gated(T gate, T up) {
  const float x = static_cast<float>(gate);
  const float sigmoid = 1.0f / (1.0f + expf(-x));
  return static_cast<T>(x * sigmoid) * up;
}

template <typename T>
__global__ void swiglu(T* __restrict__ y, const T* __restrict__ gate, const T* __restrict__ up,
                       int count) {
  constexpr int kSize = Vector<T>::kSize;
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const int threads = gridDim.x * blockDim.x;
  const int vector_end = count - count % kSize;

  for (int i = thread * kSize; i < vector_end; i += threads * kSize) {
    Vector<T> values = load_vector(gate + i);
    const Vector<T> ups = load_vector(up + i);
#pragma unroll
    for (int j = 0; j < kSize; ++j) {
      values.elements[j] = gated(values.elements[j], ups.elements[j]);
    }
    store_vector(y + i, values);
  }
  for (int i = vector_end + thread; i < count; i += threads) {
    y[i] = gated(gate[i], up[i]);
  }
}
