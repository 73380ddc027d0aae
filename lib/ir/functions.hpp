// The functions of one argument that a kernel takes from a math library.
#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "ir/enumerators.hpp"

namespace numoracle::ir {

enum class Function {
  exp,
  exp2,
  expm1,
  log,
  log2,
  log1p,
  sqrt,
  rsqrt,
  tanh,
  erf,
  sin,
  cos,
  sigmoid,
  softplus,
};

struct FunctionTraits {
  std::string_view name;
  double (*value)(double) = nullptr;  // What the function means, in f64.
};

constexpr FunctionTraits traits_of(Function function) {
  switch (function) {
    case Function::exp:
      return {"exp", [](double x) { return std::exp(x); }};
    case Function::exp2:
      return {"exp2", [](double x) { return std::exp2(x); }};
    case Function::expm1:
      return {"expm1", [](double x) { return std::expm1(x); }};
    case Function::log:
      return {"log", [](double x) { return std::log(x); }};
    case Function::log2:
      return {"log2", [](double x) { return std::log2(x); }};
    case Function::log1p:
      return {"log1p", [](double x) { return std::log1p(x); }};
    case Function::sqrt:
      return {"sqrt", [](double x) { return std::sqrt(x); }};
    case Function::rsqrt:
      return {"rsqrt", [](double x) { return 1 / std::sqrt(x); }};
    case Function::tanh:
      return {"tanh", [](double x) { return std::tanh(x); }};
    case Function::erf:
      return {"erf", [](double x) { return std::erf(x); }};
    case Function::sin:
      return {"sin", [](double x) { return std::sin(x); }};
    case Function::cos:
      return {"cos", [](double x) { return std::cos(x); }};
    case Function::sigmoid:
      return {"sigmoid", [](double x) {
                const double small = std::exp(-std::abs(x));
                return (x < 0 ? small : 1) / (1 + small);
              }};
    case Function::softplus:
      return {"softplus",
              [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }};
  }
  return {};
}

inline constexpr auto all_functions = enumerators<Function>();

}  // namespace numoracle::ir
