// A reconstruction of Liger-Kernel #986, written from the mathematics of that change and not from
// its code. The change rounded the recomputed activation, as the forward pass had; the kernel
// before it was the more accurate.
#include "common.cuh"

template <typename T>
__global__ void geglu_backward_parity(T* dup, const T* dy, const T* gate, int count) {
  const int i = thread_index();
  if (i >= count) {
    return;
  }
  const float x = static_cast<float>(gate[i]);
  float activation = 0.5f * x * (1.0f + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
#if FIXED
  activation = rounded<T>(activation);
#endif
  dup[i] = static_cast<T>(static_cast<float>(dy[i]) * activation);
}
