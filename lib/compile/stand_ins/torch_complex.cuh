// Stands in for c10::complex: its layout, its parts, sums and products.
#ifndef NUMORACLE_STAND_IN_TORCH_COMPLEX
#define NUMORACLE_STAND_IN_TORCH_COMPLEX

#include <torch/all.h>

namespace c10 {

template <typename Scalar>
struct alignas(2 * sizeof(Scalar)) complex {
  using value_type = Scalar;

  constexpr complex() = default;
  constexpr __host__ __device__ complex(const Scalar& real, const Scalar& imaginary = Scalar())
      : real_(real), imag_(imaginary) {}

  constexpr __host__ __device__ Scalar real() const { return real_; }
  constexpr __host__ __device__ Scalar imag() const { return imag_; }
  constexpr __host__ __device__ void real(Scalar value) { real_ = value; }
  constexpr __host__ __device__ void imag(Scalar value) { imag_ = value; }

  Scalar real_ = Scalar(0);
  Scalar imag_ = Scalar(0);
};

// A real operand has no imaginary part, rather than one of zero, which matters beside an infinity.
#define NUMORACLE_COMPLEX(op, Left, Right, real, imaginary)                                  \
  template <typename Scalar>                                                                 \
  constexpr __host__ __device__ complex<Scalar> operator op(const Left& a, const Right& b) { \
    return {real, imaginary};                                                                \
  }
NUMORACLE_COMPLEX(+, complex<Scalar>, complex<Scalar>, a.real_ + b.real_, a.imag_ + b.imag_)
NUMORACLE_COMPLEX(+, complex<Scalar>, Scalar, a.real_ + b, a.imag_)
NUMORACLE_COMPLEX(+, Scalar, complex<Scalar>, a + b.real_, b.imag_)
NUMORACLE_COMPLEX(-, complex<Scalar>, complex<Scalar>, a.real_ - b.real_, a.imag_ - b.imag_)
NUMORACLE_COMPLEX(-, complex<Scalar>, Scalar, a.real_ - b, a.imag_)
NUMORACLE_COMPLEX(-, Scalar, complex<Scalar>, -b.real_ + a, -b.imag_)
NUMORACLE_COMPLEX(*, complex<Scalar>, complex<Scalar>, (a.real_ * b.real_ - a.imag_ * b.imag_),
                  (a.real_ * b.imag_ + a.imag_ * b.real_))
NUMORACLE_COMPLEX(*, complex<Scalar>, Scalar, (a.real_ * b), (a.imag_ * b))
NUMORACLE_COMPLEX(*, Scalar, complex<Scalar>, (b.real_ * a), (b.imag_ * a))
NUMORACLE_COMPLEX(/, complex<Scalar>, Scalar, a.real_ / b, a.imag_ / b)

#define NUMORACLE_COMPLEX_UPDATE(op)                                \
  template <typename Scalar, typename Other>                        \
  constexpr __host__ __device__ auto operator op## =                \
      (complex<Scalar> & a, const Other& b)->decltype(a = a op b) { \
    return a = a op b;                                              \
  }
NUMORACLE_COMPLEX_UPDATE(+)
NUMORACLE_COMPLEX_UPDATE(-)
NUMORACLE_COMPLEX_UPDATE(*)
NUMORACLE_COMPLEX_UPDATE(/)

template <typename Scalar>
constexpr __host__ __device__ complex<Scalar> operator-(const complex<Scalar>& a) {
  return {-a.real_, -a.imag_};
}

}  // namespace c10

#endif
