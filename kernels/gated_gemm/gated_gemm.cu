// The first half of a SwiGLU block in one kernel: silu(x * transpose(gate)) * (x * transpose(up)).
// Both products stay in f32. Launch it with one warp for each 16 x 8 outputs; k is a multiple
// of 16.
#include "../common/mma.cuh"

// Two neighbouring elements of a row, as a register of a fragment; zeros past the last row.
template <typename T>
__device__ unsigned load_pair(const T* matrix, int row, int rows, int column, int columns) {
  const T* pair = matrix + static_cast<size_t>(row) * columns + column;
  return row < rows ? *reinterpret_cast<const unsigned*>(pair) : 0;
}

template <typename T>
__global__ void gated_gemm(T* __restrict__ y, const T* __restrict__ x, const T* __restrict__ gate,
                           const T* __restrict__ up, int m, int n, int k) {
  const int upper_row = blockIdx.y * 16 + threadIdx.x / 4;
  const int weight_row = blockIdx.x * 8 + threadIdx.x / 4;
  const int pair = threadIdx.x % 4 * 2;

  float gate_sums[4] = {};
  float up_sums[4] = {};
  for (int first = pair; first < k; first += 16) {
    unsigned a[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      a[i] = load_pair(x, upper_row + i % 2 * 8, m, first + i / 2 * 8, k);
    }
    mma(gate_sums, a, load_pair(gate, weight_row, n, first, k),
        load_pair(gate, weight_row, n, first + 8, k), x);
    mma(up_sums, a, load_pair(up, weight_row, n, first, k),
        load_pair(up, weight_row, n, first + 8, k), x);
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int row = upper_row + i / 2 * 8;
    const int column = blockIdx.x * 8 + pair + i % 2;
    const float activated = gate_sums[i] / (1.0f + __expf(-gate_sums[i]));
    if (row < m && column < n) {
      y[static_cast<size_t>(row) * n + column] = static_cast<T>(activated * up_sums[i]);
    }
  }
}
