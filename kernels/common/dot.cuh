// The dot product of two rows of 16-bit floats, by one thread.
#pragma once

#include "vector.cuh"

template <int D, typename T>
__device__ float dot(const T* a, const T* b) {
  float sum = 0.0f;
  for (int first = 0; first < D; first += Vector<T>::kSize) {
    const Vector<T> left = load_vector(a + first);
    const Vector<T> right = load_vector(b + first);
#pragma unroll
    for (int i = 0; i < Vector<T>::kSize; ++i) {
      sum += static_cast<float>(left.elements[i]) * static_cast<float>(right.elements[i]);
    }
  }
  return sum;
}
