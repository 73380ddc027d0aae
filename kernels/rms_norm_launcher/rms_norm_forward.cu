// RMSNorm with Llama's casting, behind a launcher that chooses its kernels by the width. A warp
// takes a narrow row. A wide row is cut into chunks, whose sums pass through a workspace.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

namespace {

constexpr int kThreads = 128;
constexpr int kRowsPerBlock = kThreads / kWarpSize;
constexpr int kChunk = 1024;

template <typename T>
__device__ float sum_of_squares(const T* x, int begin, int end, int step) {
  float squares = 0.0f;
  for (int i = begin; i < end; i += step) {
    const float value = static_cast<float>(x[i]);
    squares += value * value;
  }
  return squares;
}

template <typename T>
__device__ void normalise(T* y, const T* x, const T* weight, float rstd, int begin, int end,
                          int step) {
  for (int i = begin; i < end; i += step) {
    const T normalised = static_cast<T>(static_cast<float>(x[i]) * rstd);
    y[i] = static_cast<T>(static_cast<float>(normalised) * static_cast<float>(weight[i]));
  }
}

template <typename T>
__global__ void narrow_rows(T* y, const T* x, const T* weight, int rows, int width, float eps) {
  const size_t row = static_cast<size_t>(blockIdx.x) * kRowsPerBlock + threadIdx.y;
  if (row >= rows) {
    return;
  }
  const float squares = warp_sum(sum_of_squares(x + row * width, threadIdx.x, width, kWarpSize));
  normalise(y + row * width, x + row * width, weight, rsqrtf(squares / width + eps), threadIdx.x,
            width, kWarpSize);
}

template <typename T>
__global__ void sum_chunks(float* sums, const T* x, int width) {
  const size_t row = blockIdx.x;
  const int begin = blockIdx.y * kChunk;
  const float squares = block_sum(
      sum_of_squares(x + row * width, begin + threadIdx.x, min(begin + kChunk, width), kThreads));
  if (threadIdx.x == 0) {
    sums[row * gridDim.y + blockIdx.y] = squares;
  }
}

template <typename T>
__global__ void normalise_chunks(T* y, const T* x, const T* weight, const float* sums, int width,
                                 float eps) {
  const size_t row = blockIdx.x;
  const int begin = blockIdx.y * kChunk;
  float squares = 0.0f;
  for (int chunk = 0; chunk < gridDim.y; ++chunk) {
    squares += sums[row * gridDim.y + chunk];
  }
  normalise(y + row * width, x + row * width, weight, rsqrtf(squares / width + eps),
            begin + threadIdx.x, min(begin + kChunk, width), kThreads);
}

}  // namespace

template <typename T>
cudaError_t rms_norm_forward(T* y, const T* x, const T* weight, int rows, int width, float eps,
                             cudaStream_t stream = nullptr) {
  if (width <= kChunk) {
    const int blocks = (rows + kRowsPerBlock - 1) / kRowsPerBlock;
    narrow_rows<<<blocks, dim3(kWarpSize, kRowsPerBlock), 0, stream>>>(y, x, weight, rows, width,
                                                                       eps);
    return cudaGetLastError();
  }
  const dim3 grid(rows, (width + kChunk - 1) / kChunk);
  float* sums = nullptr;
  if (const cudaError_t error = cudaMallocAsync(&sums, sizeof(float) * grid.x * grid.y, stream)) {
    return error;
  }
  sum_chunks<<<grid, kThreads, 0, stream>>>(sums, x, width);
  normalise_chunks<<<grid, kThreads, 0, stream>>>(y, x, weight, sums, width, eps);
  cudaFreeAsync(sums, stream);
  return cudaGetLastError();
}
