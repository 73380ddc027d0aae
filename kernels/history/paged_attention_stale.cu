// A reconstruction of vLLM #936, written from the mathematics of that change and not from its code.
// Unused slots of the last page had a weight of 0 but were still multiplied, and 0 times a stale
// NaN is NaN.
#include "common.cuh"

// The last step of decoding: weights times values, with one thread for each channel.
template <typename T>
__global__ void paged_attention_stale(T* y, const float* weights, const T* values, int slots,
                                      int width, int length) {
  const int channel = thread_index();
  if (channel >= width) {
    return;
  }
  float total = 0.0f;
  for (int slot = 0; slot < slots; ++slot) {
    const float weight = slot < length ? weights[slot] : 0.0f;
    float value = static_cast<float>(values[slot * width + channel]);
#if FIXED
    value = slot < length ? value : 0.0f;
#endif
    total += weight * value;
  }
  y[channel] = static_cast<T>(total);
}
