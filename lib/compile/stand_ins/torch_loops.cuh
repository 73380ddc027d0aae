// Stands in for PyTorch's grid-stride loops. Files that do not include them often define their own.
#ifndef NUMORACLE_STAND_IN_TORCH_LOOPS
#define NUMORACLE_STAND_IN_TORCH_LOOPS

#include <torch/all.h>

#define CUDA_KERNEL_LOOP_TYPE(i, n, Index)                                 \
  int64_t numoracle_wide = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; \
  for (Index i = numoracle_wide; numoracle_wide < (n); i = numoracle_wide += blockDim.x * gridDim.x)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

#endif
