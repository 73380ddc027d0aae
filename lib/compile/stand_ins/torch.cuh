// Stands in for every header of PyTorch: its narrow floats as kernels see them, and its helpers.
#ifndef NUMORACLE_STAND_IN_TORCH
#define NUMORACLE_STAND_IN_TORCH

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>
#ifndef __CUDACC_RTC__
#include <algorithm>  // PyTorch's headers bring it, and kernels rely on that.
#endif

#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#define C10_ALWAYS_INLINE __forceinline__
#define C10_RESTRICT __restrict__
#define C10_LIKELY(condition) (condition)
#define C10_UNLIKELY(condition) (condition)
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define CUDA_KERNEL_ASSERT(condition) assert(condition)

#define NUMORACLE_INLINE inline __host__ __device__

// The result's type decides where a kernel rounds. With a float or a double it is that type; with
// another 16-bit value or an integer it is the 16-bit type, and the integer is rounded first.
#define NUMORACLE_ARITHMETIC(Type, op)                                \
  NUMORACLE_INLINE Type operator op(const Type& a, const Type& b) {   \
    return float(a) op float(b);                                      \
  }                                                                   \
  NUMORACLE_INLINE float operator op(Type a, float b) {               \
    return float(a) op b;                                             \
  }                                                                   \
  NUMORACLE_INLINE float operator op(float a, Type b) {               \
    return a op float(b);                                             \
  }                                                                   \
  NUMORACLE_INLINE double operator op(Type a, double b) {             \
    return double(a) op b;                                            \
  }                                                                   \
  NUMORACLE_INLINE double operator op(double a, Type b) {             \
    return a op double(b);                                            \
  }                                                                   \
  NUMORACLE_INLINE Type operator op(Type a, int b) {                  \
    return a op Type(b);                                              \
  }                                                                   \
  NUMORACLE_INLINE Type operator op(int a, Type b) {                  \
    return Type(a) op b;                                              \
  }                                                                   \
  NUMORACLE_INLINE Type operator op(Type a, int64_t b) {              \
    return a op Type(b);                                              \
  }                                                                   \
  NUMORACLE_INLINE Type operator op(int64_t a, Type b) {              \
    return Type(a) op b;                                              \
  }                                                                   \
  NUMORACLE_INLINE Type& operator op## = (Type & a, const Type& b) {  \
    return a = a op b;                                                \
  }                                                                   \
  NUMORACLE_INLINE float& operator op## = (float& a, const Type& b) { \
    return a op## = float(b);                                         \
  }

#define NUMORACLE_SIXTEEN_BITS(Type, Native, narrow, widen, native_to_bits, bits_to_native) \
  struct alignas(2) Type {                                                                  \
    struct from_bits_t {};                                                                  \
    static constexpr __host__ __device__ from_bits_t from_bits() { return {}; }             \
    Type() = default;                                                                       \
    constexpr __host__ __device__ Type(unsigned short bits, from_bits_t) : x(bits) {}       \
    NUMORACLE_INLINE Type(float value) : x(native_to_bits(narrow(value))) {}                \
    NUMORACLE_INLINE Type(const Native& value) : x(native_to_bits(value)) {}                \
    NUMORACLE_INLINE operator float() const { return widen(bits_to_native(x)); }            \
    NUMORACLE_TO_NATIVE_##Type operator Native() const { return bits_to_native(x); }        \
    unsigned short x;                                                                       \
  };                                                                                        \
  NUMORACLE_ARITHMETIC(Type, +)                                                             \
  NUMORACLE_ARITHMETIC(Type, -)                                                             \
  NUMORACLE_ARITHMETIC(Type, *)                                                             \
  NUMORACLE_ARITHMETIC(Type, /)                                                             \
  inline __device__ Type __ldg(const Type* address) {                                       \
    return ::__ldg(reinterpret_cast<const Native*>(address));                               \
  }

#define NUMORACLE_TO_NATIVE_Half NUMORACLE_INLINE
#define NUMORACLE_TO_NATIVE_BFloat16 explicit NUMORACLE_INLINE

#define NUMORACLE_EIGHT_BITS(Type, interpretation, saturation)                       \
  struct Type {                                                                      \
    struct from_bits_t {};                                                           \
    static constexpr __host__ __device__ from_bits_t from_bits() { return {}; }      \
    Type() = default;                                                                \
    constexpr __host__ __device__ Type(unsigned char bits, from_bits_t) : x(bits) {} \
    NUMORACLE_INLINE Type(float value)                                               \
        : x(__nv_cvt_float_to_fp8(value, saturation, interpretation)) {}             \
    NUMORACLE_INLINE operator float() const {                                        \
      return __half2float(__nv_cvt_fp8_to_halfraw(x, interpretation));               \
    }                                                                                \
    unsigned char x;                                                                 \
  };

namespace c10 {

// As in PyTorch 2.13. In older releases, e4m3 overflows to NaN.
NUMORACLE_EIGHT_BITS(Float8_e4m3fn, __NV_E4M3, __NV_SATFINITE)
NUMORACLE_EIGHT_BITS(Float8_e5m2, __NV_E5M2, __NV_NOSAT)
NUMORACLE_SIXTEEN_BITS(Half, __half, __float2half, __half2float, __half_as_ushort, __ushort_as_half)
NUMORACLE_SIXTEEN_BITS(BFloat16, __nv_bfloat16, __float2bfloat16, __bfloat162float,
                       __bfloat16_as_ushort, __ushort_as_bfloat16)

inline __device__ Half operator-(const Half& a) {
  return __hneg(a);
}
NUMORACLE_INLINE BFloat16 operator-(const BFloat16& a) {
  return -float(a);
}

}  // namespace c10

#define NUMORACLE_LIMIT(Type, name, bits)            \
  static constexpr __host__ __device__ Type name() { \
    return Type(bits, Type::from_bits());            \
  }

#define NUMORACLE_LIMITS(Type, precision, min_bits, max_bits, epsilon_bits, inf_bits, nan_bits) \
  template <>                                                                                   \
  class numeric_limits<Type> {                                                                  \
   public:                                                                                      \
    static constexpr bool is_specialized = true;                                                \
    static constexpr bool is_signed = true;                                                     \
    static constexpr bool is_integer = false;                                                   \
    static constexpr bool has_infinity = inf_bits != 0;                                         \
    static constexpr bool has_quiet_NaN = true;                                                 \
    static constexpr int digits = precision;                                                    \
    NUMORACLE_LIMIT(Type, min, min_bits)                                                        \
    NUMORACLE_LIMIT(Type, max, max_bits)                                                        \
    NUMORACLE_LIMIT(Type, lowest, 1 << (8 * sizeof(Type) - 1) | max_bits)                       \
    NUMORACLE_LIMIT(Type, epsilon, epsilon_bits)                                                \
    NUMORACLE_LIMIT(Type, infinity, inf_bits)                                                   \
    NUMORACLE_LIMIT(Type, quiet_NaN, nan_bits)                                                  \
    NUMORACLE_LIMIT(Type, denorm_min, 1)                                                        \
  };

namespace std {
NUMORACLE_LIMITS(c10::Half, 11, 0x0400, 0x7BFF, 0x1400, 0x7C00, 0x7E00)
NUMORACLE_LIMITS(c10::BFloat16, 8, 0x0080, 0x7F7F, 0x3C00, 0x7F80, 0x7FC0)
NUMORACLE_LIMITS(c10::Float8_e4m3fn, 4, 0x08, 0x7E, 0x20, 0, 0x7F)
NUMORACLE_LIMITS(c10::Float8_e5m2, 3, 0x04, 0x7B, 0x34, 0x7C, 0x7F)
}  // namespace std

namespace at {

using namespace c10;

class Tensor;

template <typename Scalar>
struct OpMathType {
  using type = Scalar;
};
template <>
struct OpMathType<c10::Half> {
  using type = float;
};
template <>
struct OpMathType<c10::BFloat16> {
  using type = float;
};

template <typename Scalar>
using opmath_type = typename OpMathType<Scalar>::type;

// On a GPU, narrow floats accumulate in float and integers in 64 bits.
template <typename Scalar, bool is_cuda>
using acc_type =
    std::conditional_t<std::is_integral<Scalar>::value && !std::is_same<Scalar, bool>::value,
                       int64_t, opmath_type<Scalar>>;

}  // namespace at

namespace torch {
using namespace at;
}

#include <c10/util/complex.h>
#include <torch/numoracle_helpers.cuh>

#endif
