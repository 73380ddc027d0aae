// Encodes tensor maps, for host code that links to the driver or asks the runtime for its function.
#pragma once

#include "requests.cuh"

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* extents, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  if (rank < 1 || rank > 5) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  wire::Tiling tiling{word(address), {},         {},      {},        {},  rank,
                      type,          interleave, swizzle, promotion, fill};
  memcpy(tiling.extents, extents, rank * sizeof *extents);
  memcpy(tiling.strides, strides, (rank - 1) * sizeof *strides);
  memcpy(tiling.box, box, rank * sizeof *box);
  memcpy(tiling.steps, steps, rank * sizeof *steps);
  const wire::Reply reply =
      ask({Op::encode, {}, nullptr, &tiling, sizeof tiling}, map, sizeof *map);
  return reply.data_bytes == 0 ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long,
                                    cudaDriverEntryPointQueryResult* result) {
  if (strcmp(name, "cuTensorMapEncodeTiled") != 0) {
    leave(Op::unsupported, "asks for the driver's ", name);
  }
  if (result != nullptr) {
    *result = cudaDriverEntryPointSuccess;
  }
  return give(function, reinterpret_cast<void*>(cuTensorMapEncodeTiled));
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned,
                                             unsigned long long flags,
                                             cudaDriverEntryPointQueryResult* result) {
  return cudaGetDriverEntryPoint(name, function, flags, result);
}

}  // extern "C"
