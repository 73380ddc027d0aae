#include <cuda_fp16.h>

__constant__ float c_bias[8];

struct Strided {
  const Element* data;
  int stride;
};

__global__ void stage(float* staged, Strided x, const float* unused) {
  extern __shared__ float row[];
  row[threadIdx.x] = static_cast<float>(x.data[blockIdx.x * x.stride + threadIdx.x]);
  staged[blockIdx.x * blockDim.x + threadIdx.x] += row[threadIdx.x] * GAIN;
}

__global__ void finish(float* total, float* copy, float* spare, const float* staged, int count) {
  const int at = threadIdx.x;
  if (at < count) {
    total[at] += staged[at] + c_bias[at % 8];
    copy[at] += spare[at];
    spare[at] = 0;
  }
}
