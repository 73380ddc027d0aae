// What DoRA adds to a frozen layer's output: (g - 1) * base + g * scaling * lora, where g is each
// column's magnitude over its norm. Since g stays near 1, g - 1 must be formed first, and in f32.
// Launch it with one block for each row; n is a multiple of 8.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/vector.cuh"

template <typename T>
__global__ void dora(T* __restrict__ delta, const T* __restrict__ base, const T* __restrict__ lora,
                     const float* __restrict__ g, int n, float scaling) {
  constexpr int kSize = Vector<T>::kSize;
  const size_t row = static_cast<size_t>(blockIdx.x) * n;
  for (int first = threadIdx.x * kSize; first < n; first += blockDim.x * kSize) {
    const Vector<T> frozen = load_vector(base + row + first);
    const Vector<T> adapted = load_vector(lora + row + first);
    Vector<T> result;
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      const float ratio = g[first + i];
      const float correction = (ratio - 1.0f) * static_cast<float>(frozen.elements[i]);
      const float update = scaling * static_cast<float>(adapted.elements[i]);
      result.elements[i] = static_cast<T>(correction + ratio * update);
    }
    store_vector(delta + row + first, result);
  }
}
