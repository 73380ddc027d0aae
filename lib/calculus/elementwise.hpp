// The rules for a sum of two, and for the operations that pick a value without rounding it.
#pragma once

#include "calculus/non_finite.hpp"

namespace numoracle::calculus {

// The result has one value only if f64 adds exactly, which is when both subtractions undo it.
inline Interval exact_sum(Interval a, Interval b) {
  const Interval sum{a.lo + b.lo, a.hi + b.hi};
  const bool are_known = both(a.lo == a.hi, b.lo == b.hi);
  const bool is_exact = both(are_known, both(sum.lo - a.lo == b.lo, sum.lo - b.lo == a.lo));
  const double slack = is_exact ? 0 : 0x1p-52;
  return {sum.lo - slack * fabs(sum.lo), sum.hi + slack * fabs(sum.hi)};
}

template <bool subtracts>
struct AdditionRule {
  Arithmetic arithmetic;

  static Interval term(Interval b) { return subtracts ? negated(b) : b; }

  Interval operator()(Interval a, Interval b) const {
    return arithmetic.rounded(exact_sum(a, term(b)));
  }
  Interval non_finite(Origin origin, Interval a, Interval b) const {
    return non_finite_sum(origin, a, term(b));
  }
  Interval beyond_range(Origin origin, Interval a, Interval b) const {
    return arithmetic.rounded_at_edge(origin, exact_sum(a, term(b)));
  }
};

// What an operation that only picks makes of a NaN operand.
enum class OnNan {
  nan,
  zero,    // A comparison is false.
  either,  // fminf and fmaxf drop a NaN and PyTorch keeps it, so the certificate is lost.
};

// A rule whose formula holds on infinities too.
template <auto formula, OnNan on_nan>
struct PickingRule {
  template <typename... Operands>
  Interval operator()(Operands... operands) const {
    return formula(operands...);
  }

  template <typename... Operands>
  Interval non_finite(Origin origin, Operands... operands) const {
    if (!(is_nan(operands) || ...)) {
      return formula(operands...);
    }
    const double value = on_nan == OnNan::nan ? not_a_number : 0;
    return on_nan == OnNan::either ? origin.lost(Loss::non_finite) : Interval{value, value};
  }
};

inline Interval absolute_of(Interval x) {
  return {least_magnitude(x), magnitude(x)};
}

inline Interval floor_of(Interval x) {
  return {floor(x.lo), floor(x.hi)};
}

inline Interval minimum_of(Interval a, Interval b) {
  return {smaller(a.lo, b.lo), smaller(a.hi, b.hi)};
}

inline Interval maximum_of(Interval a, Interval b) {
  return {larger(a.lo, b.lo), larger(a.hi, b.hi)};
}

// A truth value is [0, 1] where the kernel may find either answer.
inline Interval truth_of(bool surely, bool possibly) {
  return {surely ? 1.0 : 0.0, possibly ? 1.0 : 0.0};
}

inline Interval whether_less(Interval a, Interval b) {
  return truth_of(a.hi < b.lo, a.lo < b.hi);
}

inline Interval whether_at_most(Interval a, Interval b) {
  return truth_of(a.hi <= b.lo, a.lo <= b.hi);
}

inline Interval whether_equal(Interval a, Interval b) {
  return truth_of(both(a.hi <= b.lo, b.hi <= a.lo), both(a.lo <= b.hi, b.lo <= a.hi));
}

inline Interval whether_not(Interval x) {
  return {1 - x.hi, 1 - x.lo};
}

inline Interval whether_nonzero(Interval x) {
  return truth_of(least_magnitude(x) > 0, magnitude(x) > 0);
}

using NegateRule = PickingRule<negated, OnNan::nan>;
using AbsRule = PickingRule<absolute_of, OnNan::nan>;
using FloorRule = PickingRule<floor_of, OnNan::nan>;
using MinimumRule = PickingRule<minimum_of, OnNan::either>;
using MaximumRule = PickingRule<maximum_of, OnNan::either>;
using LessRule = PickingRule<whether_less, OnNan::zero>;
using LessEqualRule = PickingRule<whether_at_most, OnNan::zero>;
using EqualRule = PickingRule<whether_equal, OnNan::zero>;
using NotRule = PickingRule<whether_not, OnNan::nan>;
using NonzeroRule = PickingRule<whether_nonzero, OnNan::either>;

struct WhereRule {
  Interval operator()(Interval condition, Interval then, Interval otherwise) const {
    const Interval any = hull(then, otherwise);
    const bool surely = condition.lo != 0;
    const bool never = condition.hi == 0;
    return {surely ? then.lo : (never ? otherwise.lo : any.lo),
            surely ? then.hi : (never ? otherwise.hi : any.hi)};
  }
};

// The branch that is not taken does not matter, even if it has no certificate.
inline Interval mended(const WhereRule& /*rule*/, Origin origin, Interval computed,
                       Interval condition, Interval then, Interval otherwise) {
  if (is_uncertified(condition)) {
    return condition;
  }
  if (!(condition.lo < condition.hi) || (has_ends(then) && has_ends(otherwise))) {
    return computed;
  }
  if (is_uncertified(then) || (is_nan(then) && is_nan(otherwise))) {
    return then;
  }
  return is_uncertified(otherwise) ? otherwise : origin.lost(Loss::non_finite);
}

// Bounds a lookup: any of the `count` entries that the index may name. entry(i) is an Interval.
template <typename Entry>
Interval looked_up(Origin origin, Entry entry, long long count, Interval index) {
  if (is_uncertified(index)) {
    return index;
  }
  if (!(index.lo > -1 && index.hi < static_cast<double>(count))) {
    return origin.lost(Loss::index);
  }
  const auto first = static_cast<long long>(ceil(index.lo));
  Interval result = entry(first < count ? first : count - 1);
  for (long long i = first + 1; static_cast<double>(i) <= index.hi; ++i) {
    if (!has_ends(result) || !has_ends(entry(i))) {
      return origin.lost(Loss::non_finite);
    }
    result = hull(result, entry(i));
  }
  return result;
}

}  // namespace numoracle::calculus
