// Stands in for the helpers that PyTorch offers to kernels: accessors and math.
// torch.cuh ends by including it.

namespace at {

template <typename Scalar>
struct DefaultPtrTraits {
  using PtrType = Scalar*;
};

template <typename Scalar>
struct RestrictPtrTraits {
  using PtrType = Scalar* __restrict__;
};

// A subscript gives an element, or else an accessor of the remaining axes.
template <typename Scalar, size_t rank, template <typename> class Traits = DefaultPtrTraits,
          typename Index = int64_t>
struct TensorAccessor {
  __device__ Index size(Index axis) const { return sizes_[axis]; }
  __device__ Index stride(Index axis) const { return strides_[axis]; }
  __device__ Scalar* data() const { return data_; }

  __device__ decltype(auto) operator[](Index i) const {
    if constexpr (rank == 1) {
      return data_[strides_[0] * i];
    } else {
      return TensorAccessor<Scalar, rank - 1, Traits, Index>{data_ + strides_[0] * i, sizes_ + 1,
                                                             strides_ + 1};
    }
  }

  typename Traits<Scalar>::PtrType data_;
  const Index* sizes_;
  const Index* strides_;
};

template <typename Scalar, size_t rank, template <typename> class Traits = DefaultPtrTraits,
          typename Index = int64_t>
struct GenericPackedTensorAccessor {
  __device__ Index size(Index axis) const { return sizes_[axis]; }
  __device__ Index stride(Index axis) const { return strides_[axis]; }
  __device__ Scalar* data() const { return data_; }

  __device__ decltype(auto) operator[](Index i) const {
    return TensorAccessor<Scalar, rank, Traits, Index>{data_, sizes_, strides_}[i];
  }

  typename Traits<Scalar>::PtrType data_;
  Index sizes_[rank];
  Index strides_[rank];
};

template <typename Scalar, size_t rank, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<Scalar, rank, Traits, int32_t>;
template <typename Scalar, size_t rank, template <typename> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<Scalar, rank, Traits, int64_t>;

}  // namespace at

namespace c10::cuda::compat {

#define NUMORACLE_UNARY(name, function)     \
  inline __device__ float name(float x) {   \
    return ::function##f(x);                \
  }                                         \
  inline __device__ double name(double x) { \
    return ::function(x);                   \
  }
#define NUMORACLE_BINARY(name, function)              \
  inline __device__ float name(float a, float b) {    \
    return ::function##f(a, b);                       \
  }                                                   \
  inline __device__ double name(double a, double b) { \
    return ::function(a, b);                          \
  }
NUMORACLE_UNARY(abs, fabs)
NUMORACLE_UNARY(ceil, ceil)
NUMORACLE_UNARY(exp, exp)
NUMORACLE_UNARY(floor, floor)
NUMORACLE_UNARY(log, log)
NUMORACLE_UNARY(log1p, log1p)
NUMORACLE_UNARY(normcdf, normcdf)
NUMORACLE_UNARY(rsqrt, rsqrt)
NUMORACLE_UNARY(sqrt, sqrt)
NUMORACLE_UNARY(tan, tan)
NUMORACLE_UNARY(tanh, tanh)
NUMORACLE_BINARY(copysign, copysign)
NUMORACLE_BINARY(max, fmax)
NUMORACLE_BINARY(min, fmin)
NUMORACLE_BINARY(pow, pow)

}  // namespace c10::cuda::compat
