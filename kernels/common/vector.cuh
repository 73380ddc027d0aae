// Sixteen bytes of elements, moved by one load or store.
#pragma once

template <typename T>
struct alignas(16) Vector {
  static constexpr int kSize = 16 / sizeof(T);
  T elements[kSize];
};

template <typename T>
__device__ inline Vector<T> load_vector(const T* source) {
  return *reinterpret_cast<const Vector<T>*>(source);
}

template <typename T>
__device__ inline void store_vector(T* target, const Vector<T>& vector) {
  *reinterpret_cast<Vector<T>*>(target) = vector;
}
