// Each function is a loop that adds. Only some of them may take their terms in another order.
__device__ float strided(const float* x, int n) {
  float sum = 0.0f;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    const float value = x[i];
    sum += value * value;
  }
  return sum;
}

__device__ float unrolled(const float* x) {
  float sum = 0.0f;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    sum += x[i];
  }
  return sum;
}

__device__ float stores(float* y, const float* x, int n) {
  float sum = 0.0f;
  for (int i = 1; i < n; ++i) {
    y[i] = y[i - 1] * x[i];
    sum += y[i];
  }
  return sum;
}

__device__ float hides_the_bound(const float* x, int n) {
  float sum = 0.0f;
  for (int i = 0; i < n; ++i) {
    const int n = 3;
    sum += x[n * i];
  }
  return sum;
}

__device__ float scan(float* y, const float* x, int n) {
  float sum = 0.0f;
  for (int i = 0; i < n; ++i) {
    sum += x[i];
    y[i] = sum;
  }
  return sum;
}

__device__ float scan_through_a_lambda(float* y, const float* x, int n) {
  float sum = 0.0f;
  const auto emit = [&](int i) { y[i] = sum; };
  for (int i = 0; i < n; ++i) {
    sum += x[i];
    emit(i);
  }
  return sum;
}

__device__ float scan_through_a_reference(float* y, const float* x, int n) {
  float sum = 0.0f;
  const float& so_far = sum;
  for (int i = 0; i < n; ++i) {
    sum += x[i];
    y[i] = so_far;
  }
  return sum;
}

__device__ float makes_an_index(const float* x, int n) {
  float sum = 0.0f;
  for (int i = 0; i < n; ++i) {
    sum += x[i];
  }
  return x[static_cast<int>(sum)];
}

__device__ float butterfly(float value) {
  for (int offset = 16; offset >= 1; offset >>= 1) {
    value += __shfl_xor_sync(~0u, value, offset);
  }
  return value;
}

__device__ float toward_lane_0(float value) {
  for (int offset = 16; offset > 0; offset /= 2) {
    value += __shfl_down_sync(~0u, value, offset);
  }
  return value;
}

__global__ void kernel(float* y, const float* x, int n) {
  y[0] = strided(x, n) + unrolled(x) + stores(y, x, n) + hides_the_bound(x, n) + scan(y, x, n) +
         scan_through_a_lambda(y, x, n) + scan_through_a_reference(y, x, n) + makes_an_index(x, n) +
         butterfly(x[0]) + toward_lane_0(x[0]);
}
