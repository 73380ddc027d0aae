// A reconstruction of vLLM #56579, written from the mathematics of that change and not from its
// code. The quotient of exponentials was infinity over infinity once its argument passed 88.
#include "common.cuh"

template <typename T>
__global__ void soft_cap_overflow(T* y, const T* x, int count, float cap) {
  const int i = thread_index();
  if (i >= count) {
    return;
  }
  const float z = static_cast<float>(x[i]) / cap;
#if FIXED
  y[i] = static_cast<T>(cap * (1.0f - 2.0f / (expf(2.0f * z) + 1.0f)));
#else
  y[i] = static_cast<T>(cap * (expf(z) - expf(-z)) / (expf(z) + expf(-z)));
#endif
}
