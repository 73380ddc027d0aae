// A reconstruction of Liger-Kernel #950, written from the mathematics of that change and not from
// its code. Each tile of 16 rows was summed in the 16-bit format.
#include "common.cuh"

constexpr int kTileRows = 16;

// One thread takes one column.
template <typename T>
__global__ void rms_norm_weight_gradient(T* dw, const T* dy, const T* x, const float* rstd,
                                         int rows, int width) {
  const int column = thread_index();
  if (column >= width) {
    return;
  }
  float total = 0.0f;
  for (int first = 0; first < rows; first += kTileRows) {
    float tile = 0.0f;
    for (int row = first; row < min(first + kTileRows, rows); ++row) {
      const int at = row * width + column;
      tile += static_cast<float>(dy[at]) * static_cast<float>(x[at]) * rstd[row];
#if !FIXED
      tile = rounded<T>(tile);
#endif
    }
    total += tile;
  }
  dw[column] = static_cast<T>(total);
}
