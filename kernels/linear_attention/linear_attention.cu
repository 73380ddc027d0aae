// Gated linear attention: state = exp(gate) * state + transpose(k) * v, and y = scale * q * state,
// at each token. It takes a chunk of tokens at a time: pairs within the chunk meet directly, and
// earlier tokens through the state. Gates are logarithms, at most 0, so no exponent here is
// positive. Launch it with one block for each head; `state` holds the first and gets the last.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

constexpr int kChunk = 8;

template <typename T, int D>
__global__ void linear_attention(T* __restrict__ y, float* __restrict__ state,
                                 const T* __restrict__ q, const T* __restrict__ k,
                                 const T* __restrict__ v, const float* __restrict__ gates,
                                 int length, float scale) {
  __shared__ float decay[kChunk][D];  // The sum of the chunk's gates up to each token.
  __shared__ float pairs[kChunk][kChunk];
  state += blockIdx.x * D * D;

  for (int first = 0; first < length; first += kChunk) {
    const int count = min(kChunk, length - first);
    const size_t start = (static_cast<size_t>(blockIdx.x) * length + first) * D;
    const auto at = [&](const T* matrix, int token, int d) {
      return static_cast<float>(matrix[start + token * D + d]);
    };
    if (threadIdx.x < D) {
      float running = 0.0f;
      for (int token = 0; token < count; ++token) {
        running += gates[start + token * D + threadIdx.x];
        decay[token][threadIdx.x] = running;
      }
    }
    __syncthreads();

    for (int i = threadIdx.x; i < count * kChunk; i += blockDim.x) {
      const int token = i / kChunk;
      const int earlier = i % kChunk;
      if (earlier <= token) {
        float pair = 0.0f;
        for (int d = 0; d < D; ++d) {
          pair += at(q, token, d) * at(k, earlier, d) * __expf(decay[token][d] - decay[earlier][d]);
        }
        pairs[token][earlier] = pair;
      }
    }
    __syncthreads();

    for (int i = threadIdx.x; i < count * D; i += blockDim.x) {
      const int token = i / D;
      const int e = i % D;
      float carried = 0.0f;
      for (int d = 0; d < D; ++d) {
        carried += at(q, token, d) * __expf(decay[token][d]) * state[d * D + e];
      }
      float within = 0.0f;
      for (int earlier = 0; earlier <= token; ++earlier) {
        within += pairs[token][earlier] * at(v, earlier, e);
      }
      y[start + i] = static_cast<T>((carried + within) * scale);
    }
    __syncthreads();

    for (int i = threadIdx.x; i < D * D; i += blockDim.x) {
      const int d = i / D;
      const float whole = decay[count - 1][d];
      float added = 0.0f;
      for (int token = 0; token < count; ++token) {
        added += at(k, token, d) * __expf(whole - decay[token][d]) * at(v, token, i % D);
      }
      state[i] = state[i] * __expf(whole) + added;
    }
    __syncthreads();
  }
}
