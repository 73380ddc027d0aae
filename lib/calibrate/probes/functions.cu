// Sweeps a function over its inputs and keeps the worst errors from its f64 value.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

struct Sweep {
  double ulp, ulp_per_unit, relative, absolute, absolute_per_unit;  // The bound.
  double largest;
  uint64_t count;
  int precision;
  int min_exponent;
  int flushes;
};

// A measure, as the bits of an f32 rounded up, above the number of the input that gave it.
struct Worst {
  unsigned long long share_of_bound, ulp, absolute;

  __device__ static void raise(unsigned long long& worst, double measure, uint32_t input) {
    const unsigned long long bits = __float_as_uint(__double2float_ru(measure));
    worst = max(worst, bits << 32 | input);
  }
};

// A cast would flush subnormals under --use_fast_math.
__device__ double widen(float value) {
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
  return wide;
}

__device__ void from_bits(uint32_t bits, float& value) {
  value = __uint_as_float(bits);
}
__device__ void from_bits(uint32_t bits, __half& value) {
  value = __ushort_as_half(bits);
}
__device__ void from_bits(uint32_t bits, __nv_bfloat16& value) {
  value = __ushort_as_bfloat16(bits);
}

__device__ uint32_t scrambled(uint32_t bits) {
  bits = (bits ^ bits >> 15) * 0x2C1B3C6D;
  return (bits ^ bits >> 13) * 0x297A2D39;
}

// Ways to make operands from a number. The 2^32 numbers give every f32, or every 16-bit pair.
template <typename T>
__device__ void single(uint32_t number, T& x, T& y) {
  from_bits(number, x);
  y = x;
}

template <typename T>
__device__ void pair(uint32_t number, T& x, T& y) {
  from_bits(number, x);
  from_bits(sizeof(T) == 2 ? number >> 16 : scrambled(number), y);
}

// Half of the bases lie in [0.5, 2), and the exponent keeps the power within range.
__device__ void power(uint32_t number, float& x, float& y) {
  x = __uint_as_float(number >> 31 ? 0x3F000000 | (number & 0xFFFFFF) : number);
  y = static_cast<int32_t>(scrambled(number)) * 0x1p-24f / log2f(x);
}

// Instructions that no library function is sure to give.
#define F32_INSTRUCTION(name, text) \
  __device__ float name(float x) {  \
    asm(text " %0, %0;" : "+f"(x)); \
    return x;                       \
  }
#define HALF_INSTRUCTION(name, T, text)                                \
  __device__ T name(T x) {                                             \
    asm(text " %0, %0;" : "+h"(reinterpret_cast<unsigned short&>(x))); \
    return x;                                                          \
  }

F32_INSTRUCTION(sqrt_approx, "sqrt.approx.f32")
F32_INSTRUCTION(rcp_approx, "rcp.approx.f32")
F32_INSTRUCTION(tanh_approx, "tanh.approx.f32")
HALF_INSTRUCTION(ex2_approx, __half, "ex2.approx.f16")
HALF_INSTRUCTION(tanh_approx, __half, "tanh.approx.f16")
HALF_INSTRUCTION(ex2_approx, __nv_bfloat16, "ex2.approx.ftz.bf16")
HALF_INSTRUCTION(tanh_approx, __nv_bfloat16, "tanh.approx.bf16")

__device__ float div_full(float x, float y) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(x) : "f"(y));
  return x;
}

__device__ double power_of_two(int exponent) {
  return __hiloint2double(exponent + 1023 << 20, 0);
}

__device__ void judge(const Sweep& sweep, double x, double exact, double found, uint32_t input,
                      Worst& worst) {
  const double size = fabs(exact);
  const double smallest_normal = power_of_two(sweep.min_exponent);
  const int exponent = max((__double2hiint(size) >> 20) - 1023, sweep.min_exponent);
  const double ulp = power_of_two(exponent + 1 - sweep.precision);

  // An overflow counts as the value after the largest, and a flush as the smallest normal one.
  if (isinf(found)) {
    found = copysign(power_of_two(2 - sweep.min_exponent), found);
  }
  double error = isnan(found) ? INFINITY : fabs(found - exact);
  if (sweep.flushes && found == 0) {
    error = fmax(error - smallest_normal, 0.0);
  }
  if (error == 0) {
    return;
  }
  const double per_unit = fabs(x) * fmin(size / smallest_normal, 1.0);
  const double bound = (sweep.ulp + sweep.ulp_per_unit * per_unit) * ulp + sweep.relative * size +
                       sweep.absolute + sweep.absolute_per_unit * fabs(x);
  // No relative bound can hold among the subnormals, so the oracle adds half their spacing to it.
  const double granted = sweep.ulp == 0 && size < smallest_normal ? ulp / 2 : 0;
  if (error > granted) {
    Worst::raise(worst.share_of_bound, (error - granted) / bound, input);
  }
  Worst::raise(worst.ulp, error / ulp, input);
  Worst::raise(worst.absolute, error, input);
}

template <typename Probe>
__global__ void measure(Worst* result, Sweep sweep) {
  const double smallest_normal = power_of_two(sweep.min_exponent);
  Worst worst = {};
  for (uint64_t index = blockIdx.x * blockDim.x + threadIdx.x; index < sweep.count;
       index += gridDim.x * blockDim.x) {
    // An odd factor permutes the numbers, so that a short sweep is spread over all of them.
    const uint32_t input = static_cast<uint32_t>(index) * 0x9E3779B1;
    typename Probe::Type x, y;
    Probe::operands(input, x, y);
    const double wide_x = widen(x);
    const double wide_y = widen(y);
    const double exact = Probe::exact(wide_x, wide_y);
    const bool certified = isfinite(wide_x) && isfinite(wide_y) && fabs(exact) <= sweep.largest;
    const bool flushed = sweep.flushes && fmin(fabs(wide_x), fabs(wide_y)) < smallest_normal;
    if (certified && !flushed) {
      judge(sweep, wide_x, exact, widen(Probe::computed(x, y)), input, worst);
    }
  }
  atomicMax(&result->share_of_bound, worst.share_of_bound);
  atomicMax(&result->ulp, worst.ulp);
  atomicMax(&result->absolute, worst.absolute);
}

#define PROBE(Name, T, make_operands, expression, exact_expression)                     \
  struct Name {                                                                         \
    using Type = T;                                                                     \
    __device__ static void operands(uint32_t n, T& x, T& y) { make_operands(n, x, y); } \
    __device__ static T computed(T x, T y) { return expression; }                       \
    __device__ static double exact(double x, double y) { return exact_expression; }     \
  };
