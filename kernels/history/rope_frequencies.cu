// A reconstruction of vLLM #1004, written from the mathematics of that change and not from its
// code. The frequencies were held in 16 bits, and a far position multiplies their error.
#include "common.cuh"

// One block takes one token, and one thread a pair of its elements.
template <typename T>
__global__ void rope_frequencies(T* y, const T* x, const int* positions, const float* frequencies,
                                 int half) {
  const int i = threadIdx.x;
  if (i >= half) {
    return;
  }
  x += blockIdx.x * 2 * half;
  y += blockIdx.x * 2 * half;
#if FIXED
  const float frequency = frequencies[i];
#else
  const float frequency = rounded<T>(frequencies[i]);
#endif
  const float angle = positions[blockIdx.x] * frequency;
  const float first = static_cast<float>(x[i]);
  const float second = static_cast<float>(x[i + half]);
  y[i] = static_cast<T>(first * cosf(angle) - second * sinf(angle));
  y[i + half] = static_cast<T>(second * cosf(angle) + first * sinf(angle));
}
