#include <cuda_bf16.h>
#include <mma.h>

using bf16 = __nv_bfloat16;

__device__ void tile_product(float* y, const bf16* x) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, bf16, row_major> a;
  fragment<matrix_b, 16, 16, 16, bf16, row_major> b;
  fragment<accumulator, 16, 16, 16, float> sums;
  fill_fragment(sums, 0.0f);
  load_matrix_sync(a, x, 16);
  load_matrix_sync(b, x, 16);
  mma_sync(sums, a, b, sums);
  store_matrix_sync(y, sums, 16, mem_row_major);
}

__global__ void kernel(float* y, bf16* z, const bf16* x, int n) {
  __shared__ float partial[32];
  float sum = 0.0f;
  for (int i = 0; i < n; ++i) {
    sum += float(x[i]) * __bfloat162float(x[i + 1]);
  }
  sum = __shfl_xor_sync(~0u, sum, 1) / n;
  partial[threadIdx.x] = sum;
  atomicAdd(y, partial[0]);

  const bf16 rounded = __float2bfloat16(sum);
  z[0] = float(rounded);
  z[1] = float(bf16(sum));
  z[2] = bf16(sum) * x[0];
  tile_product(y, x);
}
