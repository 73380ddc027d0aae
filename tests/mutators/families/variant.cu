// Instantiated for two types, so an edit must suit both.
template <typename T>
__device__ T halved(T value) {
  return value / 2;
}

__global__ void kernel(float* y, const float* x, int n, float scale) {
  float sum = 0.0f;
  for (int i = 0; i < halved(n); ++i) {
    sum += x[i] * x[i];
  }
  y[0] = x[0] * rsqrtf(sum / n) * scale;
  y[1] = halved(expf(scale));

  // An index is no part of the plan.
  const float position = n / scale;
  y[2] = x[static_cast<int>(position)];

  // Each lane must end with the same bits.
  float shared = x[threadIdx.x];
#pragma unroll
  for (int offset = 16; offset > 0; offset /= 2) {
    shared += __shfl_xor_sync(~0u, shared, offset);
  }
  y[3] = shared;

  float total = 0.0f;
#pragma unroll 4
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    total += x[i];
  }
  y[4] = total;
}
