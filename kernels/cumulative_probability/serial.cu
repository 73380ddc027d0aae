// The running total of a row's softmax, as a host would compute it: one thread takes a whole row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math_constants.h>

template <typename T>
__global__ void cumulative_probability(float* y, const T* logits, int classes) {
  logits += static_cast<size_t>(blockIdx.x) * classes;
  y += static_cast<size_t>(blockIdx.x) * classes;

  float peak = -CUDART_INF_F;
  for (int i = 0; i < classes; ++i) {
    peak = fmaxf(peak, static_cast<float>(logits[i]));
  }
  float total = 0.0f;
  for (int i = 0; i < classes; ++i) {
    total += expf(static_cast<float>(logits[i]) - peak);
  }
  float so_far = 0.0f;
  for (int i = 0; i < classes; ++i) {
    so_far += expf(static_cast<float>(logits[i]) - peak) / total;
    y[i] = so_far;
  }
}
