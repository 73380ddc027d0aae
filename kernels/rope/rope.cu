// Rotary position embedding in place, pairing the two halves of each head. One block takes one
// token, and looks its angles up by its position.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void rope(T* __restrict__ x, const long long* __restrict__ positions,
                     const float* __restrict__ cos_table, const float* __restrict__ sin_table,
                     int heads, int head_size) {
  const int pairs = head_size / 2;
  const float* cosines = cos_table + positions[blockIdx.x] * pairs;
  const float* sines = sin_table + positions[blockIdx.x] * pairs;
  x += static_cast<size_t>(blockIdx.x) * heads * head_size;

  for (int i = threadIdx.x; i < heads * pairs; i += blockDim.x) {
    const int pair = i % pairs;
    T* head = x + i / pairs * head_size;
    const float first = static_cast<float>(head[pair]);
    const float second = static_cast<float>(head[pair + pairs]);
    head[pair] = static_cast<T>(first * cosines[pair] - second * sines[pair]);
    head[pair + pairs] = static_cast<T>(second * cosines[pair] + first * sines[pair]);
  }
}
