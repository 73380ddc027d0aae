// Gives NVRTC the overloads of <cmath> that nvcc has. C++ takes an integer argument as a double,
// and computes in double unless every argument is a float. Left to itself, NVRTC computes `fmax(x,
// 0)` and `pow(x, 2)` in float, and refuses `sqrt(n)`.

namespace numoracle_math {

// Each has the member `type` only for the types that its name says.
template <typename Operand>
struct IfInteger {};
template <typename Operand>
struct IfNumber : IfInteger<Operand> {};

#define NUMORACLE_ADMIT(Set, Operand) \
  template <>                         \
  struct Set<Operand> {               \
    using type = double;              \
  };
NUMORACLE_ADMIT(IfNumber, float)
NUMORACLE_ADMIT(IfNumber, double)
NUMORACLE_ADMIT(IfInteger, bool)
NUMORACLE_ADMIT(IfInteger, char)
NUMORACLE_ADMIT(IfInteger, signed char)
NUMORACLE_ADMIT(IfInteger, unsigned char)
NUMORACLE_ADMIT(IfInteger, short)
NUMORACLE_ADMIT(IfInteger, unsigned short)
NUMORACLE_ADMIT(IfInteger, int)
NUMORACLE_ADMIT(IfInteger, unsigned)
NUMORACLE_ADMIT(IfInteger, long)
NUMORACLE_ADMIT(IfInteger, unsigned long)
NUMORACLE_ADMIT(IfInteger, long long)
NUMORACLE_ADMIT(IfInteger, unsigned long long)

template <typename Operand>
using FromInteger = typename IfInteger<Operand>::type;
template <typename Operand>
using FromNumber = typename IfNumber<Operand>::type;

}  // namespace numoracle_math

// NVRTC's own pow(float, int) cannot be removed or outranked, so the name `pow` leads elsewhere.
inline float numoracle_pow(float a, float b) {
  return pow(a, b);
}
inline double numoracle_pow(double a, double b) {
  return pow(a, b);
}
#define pow numoracle_pow

#define NUMORACLE_OF_INTEGER(name)                                                       \
  template <typename FirstOperand, typename = numoracle_math::FromInteger<FirstOperand>> \
  auto name(FirstOperand a) {                                                            \
    return name(double(a));                                                              \
  }
NUMORACLE_OF_INTEGER(acos)
NUMORACLE_OF_INTEGER(acosh)
NUMORACLE_OF_INTEGER(asin)
NUMORACLE_OF_INTEGER(asinh)
NUMORACLE_OF_INTEGER(atan)
NUMORACLE_OF_INTEGER(atanh)
NUMORACLE_OF_INTEGER(cbrt)
NUMORACLE_OF_INTEGER(ceil)
NUMORACLE_OF_INTEGER(cos)
NUMORACLE_OF_INTEGER(cosh)
NUMORACLE_OF_INTEGER(erf)
NUMORACLE_OF_INTEGER(erfc)
NUMORACLE_OF_INTEGER(exp)
NUMORACLE_OF_INTEGER(exp2)
NUMORACLE_OF_INTEGER(expm1)
NUMORACLE_OF_INTEGER(fabs)
NUMORACLE_OF_INTEGER(floor)
NUMORACLE_OF_INTEGER(ilogb)
NUMORACLE_OF_INTEGER(isfinite)
NUMORACLE_OF_INTEGER(isinf)
NUMORACLE_OF_INTEGER(isnan)
NUMORACLE_OF_INTEGER(lgamma)
NUMORACLE_OF_INTEGER(llrint)
NUMORACLE_OF_INTEGER(llround)
NUMORACLE_OF_INTEGER(log)
NUMORACLE_OF_INTEGER(log10)
NUMORACLE_OF_INTEGER(log1p)
NUMORACLE_OF_INTEGER(log2)
NUMORACLE_OF_INTEGER(logb)
NUMORACLE_OF_INTEGER(lrint)
NUMORACLE_OF_INTEGER(lround)
NUMORACLE_OF_INTEGER(nearbyint)
NUMORACLE_OF_INTEGER(rint)
NUMORACLE_OF_INTEGER(round)
NUMORACLE_OF_INTEGER(signbit)
NUMORACLE_OF_INTEGER(sin)
NUMORACLE_OF_INTEGER(sinh)
NUMORACLE_OF_INTEGER(sqrt)
NUMORACLE_OF_INTEGER(tan)
NUMORACLE_OF_INTEGER(tanh)
NUMORACLE_OF_INTEGER(tgamma)
NUMORACLE_OF_INTEGER(trunc)

// With two floats or two doubles, the function that is not a template wins.
#define NUMORACLE_OF_MIXED(name)                                                    \
  template <typename FirstOperand, typename SecondOperand,                          \
            typename = numoracle_math::FromNumber<FirstOperand>>                    \
  numoracle_math::FromNumber<SecondOperand> name(FirstOperand a, SecondOperand b) { \
    return name(double(a), double(b));                                              \
  }
NUMORACLE_OF_MIXED(atan2)
NUMORACLE_OF_MIXED(copysign)
NUMORACLE_OF_MIXED(fdim)
NUMORACLE_OF_MIXED(fmax)
NUMORACLE_OF_MIXED(fmin)
NUMORACLE_OF_MIXED(fmod)
NUMORACLE_OF_MIXED(hypot)
NUMORACLE_OF_MIXED(nextafter)
NUMORACLE_OF_MIXED(pow)
NUMORACLE_OF_MIXED(remainder)

template <typename FirstOperand, typename SecondOperand, typename ThirdOperand,
          typename = numoracle_math::FromNumber<FirstOperand>,
          typename = numoracle_math::FromNumber<SecondOperand>>
numoracle_math::FromNumber<ThirdOperand> fma(FirstOperand a, SecondOperand b, ThirdOperand c) {
  return fma(double(a), double(b), double(c));
}

template <typename FirstOperand>
numoracle_math::FromInteger<FirstOperand> ldexp(FirstOperand a, int exponent) {
  return ldexp(double(a), exponent);
}

template <typename FirstOperand>
numoracle_math::FromInteger<FirstOperand> scalbn(FirstOperand a, int exponent) {
  return scalbn(double(a), exponent);
}

namespace std {

using ::abs, ::copysign, ::fabs, ::fdim, ::fma, ::fmax, ::fmin, ::fmod, ::remainder;
using ::acos, ::asin, ::atan, ::atan2, ::cos, ::sin, ::tan;
using ::acosh, ::asinh, ::atanh, ::cosh, ::sinh, ::tanh;
using ::cbrt, ::erf, ::erfc, ::hypot, ::lgamma, ::pow, ::sqrt, ::tgamma;
using ::ceil, ::floor, ::llrint, ::llround, ::lrint, ::lround, ::nearbyint, ::rint, ::round;
using ::exp, ::exp2, ::expm1, ::log, ::log10, ::log1p, ::log2;
using ::expf, ::fabsf, ::fmaf, ::fmaxf, ::fminf, ::logf, ::powf, ::roundf, ::sqrtf, ::tanhf;
using ::frexp, ::ilogb, ::ldexp, ::logb, ::modf, ::nextafter, ::scalbn, ::trunc;
using ::isfinite, ::isinf, ::isnan, ::signbit;

}  // namespace std
