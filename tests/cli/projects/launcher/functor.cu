// y = (x - sum(x)) * gain, by lambdas, with a sum that the host reads before it goes on.
template <typename Function>
__global__ void for_each(int count, Function function) {
  if (threadIdx.x < count) {
    function(threadIdx.x);
  }
}

extern "C" __global__ void multiply(float* y, float gain) {
  y[threadIdx.x] = y[threadIdx.x] * gain;
}

void centre(float* y, const float* x, int count, float gain) {
  float total = 0;
  cudaMemcpy(y, &total, sizeof total, cudaMemcpyDefault);
  for_each<<<1, 128>>>(count, [=] __device__(int i) { atomicAdd(y, x[i]); });
  cudaMemcpy(&total, y, sizeof total, cudaMemcpyDeviceToHost);
  if (total != 0) {
    for_each<<<1, 128>>>(count, [=] __device__(int i) { y[i] = x[i] - total; });
    multiply<<<1, count>>>(y, gain);
  }
}
