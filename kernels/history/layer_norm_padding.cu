// A reconstruction of Liger-Kernel #582 and Unsloth #1867, written from the mathematics of that
// change and not from its code. Lanes past the row's end loaded 0, and each added the squared mean
// to the variance.
#include "common.cuh"

template <typename T>
__global__ void layer_norm_padding(T* y, const T* x, int width, float eps) {
  x += blockIdx.x * width;
  y += blockIdx.x * width;
  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    total += static_cast<float>(x[i]);
  }
  const float mean = block_sum(total) / width;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < padded_width(width); i += blockDim.x) {
#if FIXED
    const float centred = i < width ? static_cast<float>(x[i]) - mean : 0.0f;
#else
    const float centred = (i < width ? static_cast<float>(x[i]) : 0.0f) - mean;
#endif
    squares += centred * centred;
  }
  const float rstd = rsqrtf(block_sum(squares) / width + eps);

  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[i] = static_cast<T>((static_cast<float>(x[i]) - mean) * rstd);
  }
}
