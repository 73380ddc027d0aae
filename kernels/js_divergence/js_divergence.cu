// The generalised Jensen-Shannon divergence of a student from a teacher, and its gradient by the
// student's log-probabilities. One block takes one row.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "../common/reduce.cuh"

// Keeps the mixture positive, and masked classes finite.
constexpr float kLowestLog = -60.0f;

template <typename T>
__global__ void js_divergence(float* __restrict__ loss, T* __restrict__ gradient,
                              const T* __restrict__ log_student, const T* __restrict__ log_teacher,
                              int width, float beta) {
  const size_t row_start = static_cast<size_t>(blockIdx.x) * width;
  gradient += row_start;
  log_student += row_start;
  log_teacher += row_start;

  float total = 0.0f;
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    const float log_q = fmaxf(static_cast<float>(log_student[i]), kLowestLog);
    const float log_p = fmaxf(static_cast<float>(log_teacher[i]), kLowestLog);
    const float q = (1.0f - beta) * expf(log_q);
    const float p = beta * expf(log_p);
    const float log_mixture = logf(p + q);
    const float student_term = q * (log_q - log_mixture);
    total += p * (log_p - log_mixture) + student_term;
    gradient[i] = static_cast<T>(student_term);
  }
  total = block_sum(total);
  if (threadIdx.x == 0) {
    loss[blockIdx.x] = total;
  }
}
