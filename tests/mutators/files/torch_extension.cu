// A PyTorch extension, whose kernel gets its arithmetic as a template argument and a lambda.
#include <ATen/cuda/CUDAContext.h>
#include <torch/extension.h>

#include <cub/cub.cuh>  // Only another kernel needs it.

#define OPEN_NAMESPACE namespace ops {
#define CLOSE_NAMESPACE }

// PyTorch has one of this name, in a header that is not included.
template <typename T>
__device__ T WARP_SHFL(T value, int lane, int width = 32, unsigned mask = ~0U) {
  return __shfl_sync(mask, value, lane, width);
}

OPEN_NAMESPACE

template <typename T>
__device__ T squared(const T& x) {
  return (T)((float)x * WARP_SHFL((float)x, threadIdx.x));
}

template <typename Action>
__device__ void for_each(int count, Action action) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    action(i);
  }
}

template <typename scalar_t, scalar_t (*Activation)(const scalar_t&)>
__global__ void activate(scalar_t* y, const scalar_t* x, int count) {
  for_each(count, [&](auto i) { y[i] = Activation(x[i]) + x[i]; });
}

__global__ void total(float* y) {
  __shared__ cub::BlockReduce<float, 128>::TempStorage storage;
  *y = cub::BlockReduce<float, 128>(storage).Sum(y[threadIdx.x]);
}

CLOSE_NAMESPACE

void activate(torch::Tensor& y, const torch::Tensor& x) {
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "activate", [&] {
    ops::activate<scalar_t, ops::squared<scalar_t>>
        <<<1, 128>>>(y.data_ptr<scalar_t>(), x.data_ptr<scalar_t>(), x.numel());
  });
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("activate", &activate);
}
