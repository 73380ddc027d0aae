// Adds a gated branch to an f32 residual stream. One block handles one row, which has one gate.

// The hardware's tanh is good to about 11 bits.
__device__ inline float fast_tanh(float x) {
  float y;
  asm("tanh.approx.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

__global__ void tanh_gate(float* __restrict__ y, const float* __restrict__ residual,
                          const float* __restrict__ branch, const float* __restrict__ gate,
                          int width) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  const float opening = fast_tanh(gate[blockIdx.x]);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float value = branch[row_start + i];
    const float gated = opening * value;
    y[row_start + i] = residual[row_start + i] + gated;
  }
}
