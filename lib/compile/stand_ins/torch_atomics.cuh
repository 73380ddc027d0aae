// Stands in for PyTorch's atomics. Files that do not include them often define their own.
#ifndef NUMORACLE_STAND_IN_TORCH_ATOMICS
#define NUMORACLE_STAND_IN_TORCH_ATOMICS

#include <torch/all.h>

#define NUMORACLE_ATOMIC_ADD(Type, Native)                                               \
  inline __device__ Type gpuAtomicAdd(Type* address, Type value) {                       \
    return Type(atomicAdd(reinterpret_cast<Native*>(address), value.operator Native())); \
  }
NUMORACLE_ATOMIC_ADD(c10::Half, __half)
NUMORACLE_ATOMIC_ADD(c10::BFloat16, __nv_bfloat16)

inline __device__ float gpuAtomicAdd(float* address, float value) {
  return atomicAdd(address, value);
}
inline __device__ double gpuAtomicAdd(double* address, double value) {
  return atomicAdd(address, value);
}
inline __device__ int gpuAtomicAdd(int* address, int value) {
  return atomicAdd(address, value);
}
template <typename Scalar, typename Value>
__device__ void gpuAtomicAddNoReturn(Scalar* address, Value value) {
  gpuAtomicAdd(address, value);
}
inline __device__ c10::Half atomicAdd(c10::Half* address, c10::Half value) {
  return gpuAtomicAdd(address, value);
}
inline __device__ c10::BFloat16 atomicAdd(c10::BFloat16* address, c10::BFloat16 value) {
  return gpuAtomicAdd(address, value);
}

#endif
