// Says which of the files in stand_ins/ answers to which name in an #include.
#include <algorithm>
#include <initializer_list>

#include "compile/toolkit.hpp"

namespace numoracle {

EmbeddedFiles stand_in_files();

namespace compile {
namespace {

void add(std::vector<EmbeddedFile>& headers, std::string_view file,
         std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find(stand_in_files(), file, &EmbeddedFile::name);
  for (const std::string_view name : names) {
    headers.push_back({name, found->contents});
  }
}

}  // namespace

EmbeddedFiles torch_stand_ins() {
  static const std::vector<EmbeddedFile> headers = [] {
    std::vector<EmbeddedFile> all;
    add(all, "torch.cuh",
        {"torch/all.h", "torch/cuda.h", "torch/extension.h", "torch/library.h", "torch/python.h",
         "torch/script.h", "torch/torch.h", "torch/types.h"});
    add(all, "torch.cuh",
        {"ATen/ATen.h", "ATen/AccumulateType.h", "ATen/Dispatch.h", "ATen/OpMathType.h",
         "ATen/Tensor.h", "ATen/core/Tensor.h", "ATen/cuda/CUDAContext.h", "ATen/cuda/Exceptions.h",
         "ATen/core/TensorAccessor.h"});
    add(all, "torch.cuh",
        {"c10/core/ScalarType.h", "c10/cuda/CUDAException.h", "c10/cuda/CUDAGuard.h",
         "c10/cuda/CUDAStream.h", "c10/macros/Macros.h", "c10/util/BFloat16.h",
         "c10/util/Exception.h", "c10/util/Float8_e4m3fn.h", "c10/util/Float8_e5m2.h",
         "c10/util/Half.h", "c10/cuda/CUDAMathCompat.h"});
    add(all, "torch_atomics.cuh", {"ATen/cuda/Atomic.cuh", "THC/THCAtomics.cuh"});
    add(all, "torch_complex.cuh", {"c10/util/complex.h"});
    add(all, "torch_loops.cuh", {"ATen/cuda/detail/KernelUtils.h"});
    add(all, "torch_shuffles.cuh", {"ATen/cuda/DeviceUtils.cuh"});
    add(all, "torch_helpers.cuh", {"torch/numoracle_helpers.cuh"});
    return all;
  }();
  return headers;
}

EmbeddedFiles standard_stand_ins() {
  static const std::vector<EmbeddedFile> headers = [] {
    std::vector<EmbeddedFile> all;
    add(all, "c_library.cuh",
        {"assert.h", "cassert", "cfloat", "climits", "cmath", "cstddef", "cstdint", "cstdio",
         "cstdlib", "cstring", "float.h", "limits.h", "math.h", "stddef.h", "stdint.h", "stdio.h",
         "stdlib.h", "string.h"});
    add(all, "math.cuh", {"numoracle_math.cuh"});
    add(all, "cpp_library.cuh", {"limits", "type_traits", "utility"});
    add(all, "containers.cuh", {"array", "tuple"});
    add(all, "cub.cuh", {"cub/cub.cuh"});
    return all;
  }();
  return headers;
}

}  // namespace compile
}  // namespace numoracle
