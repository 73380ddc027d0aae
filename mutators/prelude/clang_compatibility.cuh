// What nvcc declares and clang does not. It is only parsed, never compiled.
#pragma clang system_header

#include <__clang_cuda_runtime_wrapper.h>

#ifndef __CUDACC_VER_MAJOR__
#define __CUDACC_VER_MAJOR__ (CUDA_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDA_VERSION % 1000 / 10)
#endif

extern "C" int cudaConfigureCall(dim3 grid, dim3 block, size_t shared = 0, cudaStream_t stream = 0);

// Templates, so that they give way to any overload that a later clang declares.
#define NUMORACLE_LOAD(name) \
  template <class T>         \
  __device__ T name(const T* address);
#define NUMORACLE_STORE(name)     \
  template <class T, class Value> \
  __device__ void name(T* address, Value value);
NUMORACLE_LOAD(__ldca)
NUMORACLE_LOAD(__ldcg)
NUMORACLE_LOAD(__ldcs)
NUMORACLE_LOAD(__ldcv)
NUMORACLE_LOAD(__ldlu)
NUMORACLE_STORE(__stcg)
NUMORACLE_STORE(__stcs)
NUMORACLE_STORE(__stwb)
NUMORACLE_STORE(__stwt)

template <class = void>
__device__ float __tanhf(float x);
template <class = void>
__device__ void __nanosleep(unsigned nanoseconds);
template <class = void>
__device__ float2 atomicAdd(float2* address, float2 value);
template <class = void>
__device__ float4 atomicAdd(float4* address, float4 value);
template <class = void>
__device__ void cudaGridDependencySynchronize();
template <class = void>
__device__ void cudaTriggerProgrammaticLaunchCompletion();

// nvcc has these overloads for every pair of arithmetic types, and clang only for some.
template <class A, class B, class = char[__is_arithmetic(A) && __is_arithmetic(B) ? 1 : -1]>
__device__ decltype(A() + B()) min(A a, B b, ...);
template <class A, class B, class = char[__is_arithmetic(A) && __is_arithmetic(B) ? 1 : -1]>
__device__ decltype(A() + B()) max(A a, B b, ...);
