// The gated recurrence with a warp for each channel. The lanes work out the coefficients of 32
// steps side by side, and then all follow the state through those steps.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

template <typename T>
__global__ void gated_recurrence(T* y, float* last_state, const T* x, const T* gate,
                                 const float* rate, const float* first_state, int steps,
                                 int channels) {
  const size_t start = static_cast<size_t>(blockIdx.y) * steps * channels + blockIdx.x;
  float state = first_state[blockIdx.y * channels + blockIdx.x];
  for (int first = 0; first < steps; first += kWarpSize) {
    const size_t at = start + static_cast<size_t>(min(first + threadIdx.x, steps - 1)) * channels;
    const float opening = 1.0f / (1.0f + expf(-static_cast<float>(gate[at])));
    const float log_decay = -rate[blockIdx.x] * opening;
    const float decay = expf(log_decay);
    const float added = sqrtf(-expm1f(2.0f * log_decay)) * static_cast<float>(x[at]);
    for (int i = 0; i < min(kWarpSize, steps - first); ++i) {
      state = fmaf(__shfl_sync(kAllLanes, decay, i), state, __shfl_sync(kAllLanes, added, i));
      if (threadIdx.x == i) {
        y[at] = static_cast<T>(state);
      }
    }
  }
  if (threadIdx.x == 0) {
    last_state[blockIdx.y * channels + blockIdx.x] = state;
  }
}
