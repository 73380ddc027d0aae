// RMSNorm with Gemma's casting: the weight is an offset from 1, and only the store rounds.
// One block normalises one row, with 16-byte loads where the width keeps every row aligned.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"
#include "../common/vector.cuh"

template <typename T>
__device__ T normalise(T value, float rstd, T weight) {
  return static_cast<T>(static_cast<float>(value) * rstd * (1.0f + static_cast<float>(weight)));
}

template <typename T>
__global__ void rms_norm_gemma(T* __restrict__ y, const T* __restrict__ x,
                               const T* __restrict__ weight, int width, float eps) {
  constexpr int kSize = Vector<T>::kSize;
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  x += row_start;
  y += row_start;
  const int vector_end = width % kSize == 0 ? width : 0;

  float squares = 0.0f;
  for (int i = threadIdx.x * kSize; i < vector_end; i += blockDim.x * kSize) {
    const Vector<T> values = load_vector(x + i);
#pragma unroll
    for (int j = 0; j < kSize; ++j) {
      const float value = static_cast<float>(values.elements[j]);
      squares += value * value;
    }
  }
  for (int i = vector_end + threadIdx.x; i < width; i += blockDim.x) {
    const float value = static_cast<float>(x[i]);
    squares += value * value;
  }
  const float rstd = rsqrtf(block_sum(squares) / width + eps);

  for (int i = threadIdx.x * kSize; i < vector_end; i += blockDim.x * kSize) {
    Vector<T> values = load_vector(x + i);
    const Vector<T> weights = load_vector(weight + i);
#pragma unroll
    for (int j = 0; j < kSize; ++j) {
      values.elements[j] = normalise(values.elements[j], rstd, weights.elements[j]);
    }
    store_vector(y + i, values);
  }
  for (int i = vector_end + threadIdx.x; i < width; i += blockDim.x) {
    y[i] = normalise(x[i], rstd, weight[i]);
  }
}
