__global__ void kernel(float* y, int* largest) {
  __shared__ float shared[32];
  shared[threadIdx.x] = __shfl_xor_sync(~0u, y[threadIdx.x], 1);
  __syncthreads();
  atomicAdd(y, __shfl_down_sync(~0u, shared[0], 1, 8));
  atomicMax(largest, threadIdx.x);
}
