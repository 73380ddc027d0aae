// A reconstruction of Unsloth #137, written from the mathematics of that change and not from its
// code. The sigmoid and its complement were held in 16 bits, where the complement loses most of its
// digits.
#include "common.cuh"

template <typename T>
__global__ void swiglu_backward_sigmoid(T* dgate, const T* dy, const T* gate, const T* up,
                                        int count) {
  const int i = thread_index();
  if (i >= count) {
    return;
  }
  const float x = static_cast<float>(gate[i]);
#if FIXED
  const float sigmoid = 1.0f / (1.0f + expf(-x));
  const float complement = 1.0f - sigmoid;
#else
  const float sigmoid = rounded<T>(1.0f / (1.0f + expf(-x)));
  const float complement = rounded<T>(1.0f - sigmoid);
#endif
  const float slope = sigmoid * (1.0f + x * complement);
  dgate[i] = static_cast<T>(static_cast<float>(dy[i]) * static_cast<float>(up[i]) * slope);
}
