#include "ir/scalar.hpp"

#include <algorithm>

namespace numoracle::ir {

double plain_value(Function function, double x) {
  switch (function) {
    case Function::exp:
      return std::exp(x);
    case Function::exp2:
      return std::exp2(x);
    case Function::expm1:
      return std::expm1(x);
    case Function::log:
      return std::log(x);
    case Function::log2:
      return std::log2(x);
    case Function::log1p:
      return std::log1p(x);
    case Function::sqrt:
      return std::sqrt(x);
    case Function::rsqrt:
      return 1 / std::sqrt(x);
    case Function::tanh:
      return std::tanh(x);
    case Function::erf:
      return std::erf(x);
    case Function::sin:
      return std::sin(x);
    case Function::cos:
      return std::cos(x);
    case Function::sigmoid: {
      const double small = std::exp(-std::abs(x));
      return (x < 0 ? small : 1) / (1 + small);
    }
    case Function::softplus:
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
  }
  return x;
}

}  // namespace numoracle::ir
