// The gated linear recurrence of RG-LRU layers: h = a * h + sqrt(1 - a^2) * x, where a channel's
// decay a is exp(-rate * sigmoid(gate)). The state stays in f32. A thread takes one channel of one
// sequence, so that a warp's loads are contiguous.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void gated_recurrence(T* __restrict__ y, float* __restrict__ last_state,
                                 const T* __restrict__ x, const T* __restrict__ gate,
                                 const float* __restrict__ rate,
                                 const float* __restrict__ first_state, int steps, int channels) {
  const int channel = blockIdx.x * blockDim.x + threadIdx.x;
  if (channel >= channels) {
    return;
  }
  const size_t start = static_cast<size_t>(blockIdx.y) * steps * channels + channel;
  const float channel_rate = rate[channel];

  float state = first_state[blockIdx.y * channels + channel];
#pragma unroll 4
  for (int step = 0; step < steps; ++step) {
    const size_t at = start + static_cast<size_t>(step) * channels;
    const float opening = 1.0f / (1.0f + __expf(-static_cast<float>(gate[at])));
    const float log_decay = -channel_rate * opening;
    // 1 - a^2 would cancel where a is near 1.
    const float gain = sqrtf(-expm1f(2.0f * log_decay));
    state = __expf(log_decay) * state + gain * static_cast<float>(x[at]);
    y[at] = static_cast<T>(state);
  }
  last_state[blockIdx.y * channels + channel] = state;
}
