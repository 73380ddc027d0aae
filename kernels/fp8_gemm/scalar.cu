// The block-scaled product without tensor cores: a thread for each output.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

constexpr int kGroup = 128;

template <typename T>
__global__ void fp8_gemm(T* y, const __nv_fp8_e4m3* x, const __nv_fp8_e4m3* weight,
                         const float* x_scales, const float* weight_scales, int m, int n, int k,
                         int block_rows) {
  const size_t index = blockIdx.x * blockDim.x + threadIdx.x;
  const size_t row = index / n;
  const size_t column = index % n;
  if (row >= m) {
    return;
  }
  const int groups = k / kGroup;
  float sum = 0.0f;
  for (int group = groups - 1; group >= 0; --group) {
    float partial = 0.0f;
    for (int i = group * kGroup; i < (group + 1) * kGroup; ++i) {
      partial += static_cast<float>(x[row * k + i]) * static_cast<float>(weight[column * k + i]);
    }
    sum += partial * x_scales[row * groups + group] *
           weight_scales[column / block_rows * groups + group];
  }
  y[index] = static_cast<T>(sum);
}
