// A PyTorch extension that leans on PyTorch's own helpers for kernels.
#include <ATen/cuda/detail/KernelUtils.h>
#include <c10/cuda/CUDAMathCompat.h>
#include <torch/extension.h>

#include <ATen/cuda/Atomic.cuh>
#include <ATen/cuda/DeviceUtils.cuh>

template <typename scalar_t>
__global__ void kernel(torch::PackedTensorAccessor32<scalar_t, 2, torch::RestrictPtrTraits> x,
                       scalar_t* total, c10::Float8_e4m3fn* codes) {
  CUDA_KERNEL_LOOP(row, x.size(0)) {
    const float value = c10::cuda::compat::exp(static_cast<float>(x[row][1]));
    codes[row] = static_cast<c10::Float8_e4m3fn>(value);
    gpuAtomicAdd(total, WARP_SHFL_XOR(x[row][0], 1));
  }
}
