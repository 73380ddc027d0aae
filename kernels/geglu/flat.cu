// GeGLU with a thread for each element, on a two-dimensional grid.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void geglu(T* __restrict__ y, const T* __restrict__ x, int width) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= width) {
    return;
  }
  const size_t row_start = static_cast<size_t>(blockIdx.y) * width;
  const float gate = static_cast<float>(x[2 * row_start + column]);
  const float up = static_cast<float>(x[2 * row_start + width + column]);
  const float inner = 0.7978845608028654f * fmaf(0.044715f, gate * gate * gate, gate);
  const T activation = static_cast<T>(gate * (0.5f * (1.0f + tanhf(inner))));
  y[row_start + column] = static_cast<T>(static_cast<float>(activation) * up);
}
