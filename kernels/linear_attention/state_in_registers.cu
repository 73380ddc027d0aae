// Chunked gated linear attention with a thread for each element of the state. The threads of one
// column are neighbouring lanes, and sum over the key's dimension by shuffles.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr int kChunk = 8;

template <int D>
__device__ float column_sum(float value) {
  for (int offset = D / 2; offset > 0; offset /= 2) {
    value += __shfl_xor_sync(0xffffffffu, value, offset);
  }
  return value;
}

template <typename T, int D>
__global__ void linear_attention(T* y, float* state, const T* q, const T* k, const T* v,
                                 const float* gates, int length, float scale) {
  const int d = threadIdx.x % D;
  const int e = threadIdx.x / D;
  float& stored = state[(blockIdx.x * D + d) * D + e];
  float element = stored;

  for (int first = 0; first < length; first += kChunk) {
    const int count = min(kChunk, length - first);
    const size_t start = (static_cast<size_t>(blockIdx.x) * length + first) * D;
    float decay[kChunk];
    float keys[kChunk];
    float values[kChunk];
    float running = 0.0f;
    for (int token = 0; token < count; ++token) {
      const size_t row = start + token * D;
      running += gates[row + d];
      decay[token] = running;
      keys[token] = static_cast<float>(k[row + d]);
      values[token] = static_cast<float>(v[row + e]);
      const float query = static_cast<float>(q[row + d]);
      float within = 0.0f;
      for (int earlier = token; earlier >= 0; --earlier) {
        const float pair = column_sum<D>(query * keys[earlier] * expf(running - decay[earlier]));
        within += pair * values[earlier];
      }
      const float carried = column_sum<D>(query * expf(running) * element);
      if (d == 0) {
        y[row + e] = static_cast<T>((carried + within) * scale);
      }
    }
    float added = 0.0f;
    for (int token = 0; token < count; ++token) {
      added += keys[token] * expf(running - decay[token]) * values[token];
    }
    element = element * expf(running) + added;
  }
  stored = element;
}
