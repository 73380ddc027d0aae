// Infinities, NaNs and lost certificates in elementwise rules.
#include <algorithm>
#include <array>

#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

// The ends, and zero if it lies between them, since 0·inf is unlike its neighbours.
std::array<double, 3> telling_points(Interval x) {
  return {x.lo, x.hi, x.lo < 0 && x.hi > 0 ? 0 : x.lo};
}

Interval mended_element(const Call& call, std::size_t i, Interval computed,
                        const ElementRule& non_finite, const ElementRule& beyond) {
  bool operands_are_finite = true;
  for (const Value& operand : call.operands) {
    if (is_uncertified(operand[i])) {
      return operand[i];
    }
    operands_are_finite = operands_are_finite && is_finite(operand[i]);
  }
  if (!operands_are_finite) {
    return non_finite(i);
  }
  const double max = call.step.arithmetic.max;
  if (computed.lo >= -max && computed.hi <= max) {
    return computed;
  }
  return beyond ? beyond(i) : call.lost(Loss::range);
}

}  // namespace

Value mended(const Call& call, Value result, const ElementRule& non_finite,
             const ElementRule& beyond) {
  result.finite = true;
  if (std::ranges::all_of(call.operands, &Value::finite) &&
      all_within(result, call.step.arithmetic.max)) {
    return result;
  }
  Value whole = Value::unset(result.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    whole.set(i, mended_element(call, i, result[i], non_finite, beyond));
  }
  return whole;
}

// Rounding is monotone, and so is rounding by way of f32.
Interval rounded_at_edge(const Call& call, Interval exact) {
  const Arithmetic& arithmetic = call.step.arithmetic;
  Interval ends{arithmetic.nearest(exact.lo), arithmetic.nearest(exact.hi)};
  if (arithmetic.max <= info(Format::f32).max) {
    ends = hull(ends, {arithmetic.nearest(static_cast<float>(exact.lo)),
                       arithmetic.nearest(static_cast<float>(exact.hi))});
  }
  const bool is_kept = info(arithmetic.format).is_float && magnitude(ends) <= arithmetic.max;
  return is_kept ? arithmetic.flushed(hull(exact, ends)) : call.lost(Loss::range);
}

Interval at_extremes(const Call& call, Interval a, Interval b,
                     const std::function<double(double, double)>& operation) {
  const double first = operation(a.lo, b.lo);
  for (const double x : telling_points(a)) {
    for (const double y : telling_points(b)) {
      const double other = operation(x, y);
      if (other != first && !(std::isnan(other) && std::isnan(first))) {
        return call.lost(Loss::non_finite);
      }
    }
  }
  return {first, first};
}

Interval non_finite_sum(const Call& call, Interval a, Interval b) {
  for (Interval* term : {&a, &b}) {
    if (is_uncertified(*term)) {
      return *term;
    }
    if (is_finite(*term)) {
      *term = {0, 0};
    } else if (term->lo < term->hi) {
      return call.lost(Loss::non_finite);
    }
  }
  return {a.lo + b.lo, a.lo + b.lo};
}

}  // namespace numoracle::oracle::rules
