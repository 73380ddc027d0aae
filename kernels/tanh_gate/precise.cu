// The same with the library's tanh, which one thread computes for its block.

__global__ void tanh_gate(float* __restrict__ y, const float* __restrict__ residual,
                          const float* __restrict__ branch, const float* __restrict__ gate,
                          int width) {
  __shared__ float opening;
  if (threadIdx.x == 0) {
    opening = tanhf(gate[blockIdx.x]);
  }
  __syncthreads();
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[row_start + i] = fmaf(opening, branch[row_start + i], residual[row_start + i]);
  }
}
