// Adds x to the residual and normalises the sum, both in place. One block takes one row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cub/block/block_reduce.cuh>

template <typename T, int kThreads>
__global__ void fused_add_rms_norm(T* __restrict__ x, T* __restrict__ residual,
                                   const T* __restrict__ weight, int width, float eps) {
  using BlockReduce = cub::BlockReduce<float, kThreads>;
  __shared__ typename BlockReduce::TempStorage storage;
  __shared__ float rstd;

  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  x += row_start;
  residual += row_start;

  float squares = 0.0f;
  for (int i = threadIdx.x; i < width; i += kThreads) {
    const T sum = static_cast<T>(static_cast<float>(x[i]) + static_cast<float>(residual[i]));
    residual[i] = sum;
    const float value = static_cast<float>(sum);
    squares += value * value;
  }
  squares = BlockReduce(storage).Sum(squares);
  if (threadIdx.x == 0) {
    rstd = rsqrtf(squares / width + eps);
  }
  __syncthreads();

  for (int i = threadIdx.x; i < width; i += kThreads) {
    const T normalised = static_cast<T>(static_cast<float>(residual[i]) * rstd);
    x[i] = normalised * weight[i];
  }
}
