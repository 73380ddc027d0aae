// Rotary position embedding where a thread loads one angle and turns that pair in every head.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <typename T>
__global__ void rope(T* __restrict__ x, const long long* __restrict__ positions,
                     const float* __restrict__ cos_table, const float* __restrict__ sin_table,
                     int heads, int head_size) {
  const int pairs = head_size / 2;
  for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
    const float cosine = __ldg(cos_table + positions[blockIdx.x] * pairs + pair);
    const float sine = __ldg(sin_table + positions[blockIdx.x] * pairs + pair);
    T* element = x + static_cast<size_t>(blockIdx.x) * heads * head_size + pair;
    for (int head = 0; head < heads; ++head, element += head_size) {
      const float first = static_cast<float>(element[0]);
      const float second = static_cast<float>(element[pairs]);
      element[0] = static_cast<T>(fmaf(-second, sine, first * cosine));
      element[pairs] = static_cast<T>(fmaf(first, sine, second * cosine));
    }
  }
}
