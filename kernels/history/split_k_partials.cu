// A reconstruction of vLLM #6795, written from the mathematics of that change and not from its
// code. Each slice of K handed its partial sum to the next in 16 bits.
#include "common.cuh"

constexpr int kSlice = 128;

// One thread takes one output, slice after slice.
template <typename T>
__global__ void split_k_partials(T* y, const T* x, const T* weight, int width, int depth) {
  const int column = threadIdx.x;
  if (column >= width) {
    return;
  }
  x += blockIdx.x * depth;
  weight += column * depth;
  float total = 0.0f;
  for (int first = 0; first < depth; first += kSlice) {
    float partial = 0.0f;
    for (int k = first; k < min(first + kSlice, depth); ++k) {
      partial += static_cast<float>(x[k]) * static_cast<float>(weight[k]);
    }
    total += partial;
#if !FIXED
    total = rounded<T>(total);
#endif
  }
  y[blockIdx.x * width + column] = static_cast<T>(total);
}
