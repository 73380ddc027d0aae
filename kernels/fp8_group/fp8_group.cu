// Quantizes to FP8 with one f32 scale for each group of 128 elements. One warp takes one group.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

namespace cg = cooperative_groups;

constexpr int kGroupSize = 128;
constexpr float kFp8Max = 448.0f;
constexpr float kSmallestPeak = 1e-10f;  // Keeps the scale of a group of zeros positive.

template <typename T>
__global__ void fp8_group(__nv_fp8_storage_t* __restrict__ codes, float* __restrict__ scales,
                          const T* __restrict__ x, int groups) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const int group = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
  if (group >= groups) {
    return;
  }
  x += static_cast<size_t>(group) * kGroupSize;
  codes += static_cast<size_t>(group) * kGroupSize;

  float peak = kSmallestPeak;
  for (int i = warp.thread_rank(); i < kGroupSize; i += warp.size()) {
    peak = fmaxf(peak, fabsf(static_cast<float>(x[i])));
  }
  const float scale = cg::reduce(warp, peak, cg::greater<float>()) / kFp8Max;

  if (warp.thread_rank() == 0) {
    scales[group] = scale;
  }
  for (int i = warp.thread_rank(); i < kGroupSize; i += warp.size()) {
    codes[i] = __nv_cvt_float_to_fp8(static_cast<float>(x[i]) / scale, __NV_SATFINITE, __NV_E4M3);
  }
}
