// A filter of three taps, whose coefficients the host puts in device variables.
__constant__ float c_taps[8];

namespace settings {
static __device__ float gain;
}

__global__ void filter(float* y, const float* x, int n) {
  const int i = threadIdx.x;
  if (i < n - 2) {
    const float sum = c_taps[0] * x[i] + c_taps[1] * x[i + 1] + c_taps[2] * x[i + 2];
    y[i] = sum * settings::gain;
  }
}

void configure(const float* taps, float gain) {
  cudaMemcpyToSymbol(c_taps, taps, 3 * sizeof(float));
  cudaMemcpyToSymbol(settings::gain, &gain, sizeof gain);
}
