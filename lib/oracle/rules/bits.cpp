// Bounds the operators on the bits of integers, and the test for NaN. None of them rounds.
#include <algorithm>
#include <cmath>

#include "calculus/elementwise.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

// The operands are nearly always known numbers. Otherwise an earlier choice was left open.
struct BitRule {
  Arithmetic arithmetic;
  ir::Op op;
  ir::ElementValue value;

  Interval operator()(Interval a, Interval b) const {
    if (a.lo == a.hi && b.lo == b.hi) {
      const double result = value(a.lo, b.lo, 0);
      return {result, result};
    }
    a = {std::ceil(a.lo), std::floor(a.hi)};
    b = {std::ceil(b.lo), std::floor(b.hi)};
    const bool are_known = a.lo == a.hi && b.lo == b.hi;
    return are_known || is_shift() ? at_corners(a, b) : masked(a, b);
  }

  Interval non_finite(Origin origin, Interval /*a*/, Interval /*b*/) const {
    return origin.lost(Loss::non_finite);
  }

  Interval beyond_range(Origin origin, Interval /*a*/, Interval b) const {
    return origin.lost(is_shift() && (b.lo < 0 || b.hi > 63) ? Loss::domain : Loss::range);
  }

  bool is_shift() const { return op == ir::Op::shift_left || op == ir::Op::shift_right; }

  // A shift is monotone in each operand while the other is fixed.
  Interval at_corners(Interval a, Interval b) const {
    const double corners[] = {value(a.lo, b.lo, 0), value(a.lo, b.hi, 0), value(a.hi, b.lo, 0),
                              value(a.hi, b.hi, 0)};
    if (std::ranges::any_of(corners, [](double x) { return std::isnan(x); })) {
      return {not_a_number, not_a_number};
    }
    return {std::ranges::min(corners), std::ranges::max(corners)};
  }

  // Above the bits that the operands need, all bits equal the sign, and so they do in the result.
  // An `and` only clears bits, so an operand that is not negative bounds it.
  Interval masked(Interval a, Interval b) const {
    if (op == ir::Op::bit_and && (a.lo >= 0 || b.lo >= 0)) {
      return {0, smaller(a.lo >= 0 ? a.hi : infinity, b.lo >= 0 ? b.hi : infinity)};
    }
    const double limit = std::ldexp(2.0, std::ilogb(larger(magnitude(hull(a, b)), 1)));
    return {a.lo >= 0 && b.lo >= 0 ? 0 : -limit, limit - 1};
  }
};

Bounds bound_bits(const Call& call) {
  const BitRule rule{call.step.arithmetic, call.node().op, call.node().traits().value};
  return each_element(call.size, [&](std::size_t i) {
    return bound_of(rule, call.origin(), call.operands[0][i], call.operands[1][i]);
  });
}

// An element that only some kernels make NaN has no certificate, so the answer is never open.
Bounds bound_nan_test(const Call& call) {
  return each_element(call.size, [&](std::size_t i) {
    const Interval x = call.operands[0][i];
    return is_uncertified(x) ? x : truth_of(is_nan(x), is_nan(x));
  });
}

}  // namespace

const Rule bits{bound_bits};
const Rule nan_test{bound_nan_test};

}  // namespace numoracle::oracle::rules
