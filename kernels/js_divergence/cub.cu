// The Jensen-Shannon divergence with explicit fused multiply-adds, and CUB for the sum.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cub/block/block_reduce.cuh>

// Keeps the mixture positive, and masked classes finite.
constexpr float kLowestLog = -60.0f;

template <typename T, int kThreads>
__global__ void js_divergence(float* __restrict__ loss, T* __restrict__ gradient,
                              const T* __restrict__ log_student, const T* __restrict__ log_teacher,
                              int width, float beta) {
  using BlockReduce = cub::BlockReduce<float, kThreads>;
  __shared__ typename BlockReduce::TempStorage storage;
  const size_t start = static_cast<size_t>(blockIdx.x) * width;

  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += kThreads) {
    const float log_q = fmaxf(static_cast<float>(log_student[start + i]), kLowestLog);
    const float log_p = fmaxf(static_cast<float>(log_teacher[start + i]), kLowestLog);
    const float q = (1.0f - beta) * expf(log_q);
    const float teacher = expf(log_p);
    const float log_mixture = logf(fmaf(beta, teacher, q));
    const float student_term = q * (log_q - log_mixture);
    total += fmaf(beta * teacher, log_p - log_mixture, student_term);
    gradient[start + i] = static_cast<T>(student_term);
  }
  total = BlockReduce(storage).Sum(total);
  if (threadIdx.x == 0) {
    loss[blockIdx.x] = total;
  }
}
