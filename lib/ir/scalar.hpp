// What each elementwise operation means, in f64.
#pragma once

#include <cmath>
#include <limits>

#include "ir/program.hpp"

namespace numoracle::ir {

// Inline, so that a loop over one operation loses the switch. NaN spreads through `minimum` and
// `maximum`, as in NumPy.
inline double plain_value(Op op, double a, double b, double c) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::divide:
      return a / b;
    case Op::power:
      return std::pow(a, b);
    case Op::fma:
      return std::fma(a, b, c);
    case Op::negate:
      return -a;
    case Op::abs:
      return std::abs(a);
    case Op::minimum:
      return a < b || std::isnan(a) ? a : b;
    case Op::maximum:
      return a > b || std::isnan(a) ? a : b;
    case Op::floor:
      return std::floor(a);
    case Op::ceil:
      return std::ceil(a);
    case Op::less:
      return a < b;
    case Op::less_equal:
      return a <= b;
    case Op::equal:
      return a == b;
    case Op::not_equal:
      return a != b;
    case Op::logical_and:
      return a != 0 && b != 0;
    case Op::logical_or:
      return a != 0 || b != 0;
    case Op::logical_not:
      return a == 0;
    case Op::where:
      return a != 0 ? b : c;
    default:
      return std::numeric_limits<double>::quiet_NaN();
  }
}

double plain_value(Function function, double x);

}  // namespace numoracle::ir
