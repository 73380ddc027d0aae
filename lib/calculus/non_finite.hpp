// What becomes of infinities, NaNs and lost certificates.
//
// An elementwise rule is a small struct of constants, with
//   - operator(), which bounds the result as if everything were finite, and does not branch;
//   - non_finite(), which gives the result where some operand is an infinity or NaN;
//   - `arithmetic`, if its result may overflow, and then perhaps beyond_range() for where it does.
// bound_of() applies all of a rule to one element. The CPU instead runs operator() over a whole
// tile, and calls mended() only if the tile has an element that needs it.
#pragma once

#include "calculus/arithmetic.hpp"

namespace numoracle::calculus {

template <typename Rule>
concept MayOverflow = requires(Rule rule) { rule.arithmetic; };

// This asks for the member and not for a call, which NVRTC 13.0 would misjudge with a pack in it.
template <typename Rule>
concept LooksBeyondRange = requires { &Rule::beyond_range; };

// `computed` is rule(operands...). An uncertified operand passes on its loss.
template <typename Rule, typename... Operands>
Interval mended(const Rule& rule, Origin origin, Interval computed, Operands... operands) {
  const Interval all[] = {operands...};
  for (const Interval operand : all) {
    if (is_uncertified(operand)) {
      return operand;
    }
  }
  if (!(is_finite(operands) && ...)) {
    return rule.non_finite(origin, operands...);
  }
  if constexpr (MayOverflow<Rule>) {
    if (!is_within(computed, rule.arithmetic.max)) {
      if constexpr (LooksBeyondRange<Rule>) {
        return rule.beyond_range(origin, operands...);
      }
      return origin.lost(Loss::range);
    }
  }
  return computed;
}

template <typename Rule, typename... Operands>
Interval bound_of(const Rule& rule, Origin origin, Operands... operands) {
  return mended(rule, origin, rule(operands...), operands...);
}

inline bool are_same(double a, double b) {
  return a == b || (is_nan(a) && is_nan(b));
}

// Gives the result of an operation on an infinity or a NaN, if it is the same all over both
// operands. It tries their ends, and zero if that lies between, as 0·inf is unlike its neighbours.
template <typename Operation>
Interval at_extremes(Origin origin, Interval a, Interval b, Operation operation) {
  const double firsts[] = {a.lo, a.hi, a.lo < 0 && a.hi > 0 ? 0 : a.lo};
  const double seconds[] = {b.lo, b.hi, b.lo < 0 && b.hi > 0 ? 0 : b.lo};
  const double result = operation(a.lo, b.lo);
  for (const double x : firsts) {
    for (const double y : seconds) {
      if (!are_same(operation(x, y), result)) {
        return origin.lost(Loss::non_finite);
      }
    }
  }
  return {result, result};
}

// Gives zero for a finite element, and any other as it is unless only some of its values are
// finite.
inline Interval non_finite_part(Origin origin, Interval x) {
  if (is_finite(x)) {
    return {};
  }
  return x.lo < x.hi ? origin.lost(Loss::non_finite) : x;
}

// Gives what IEEE 754 makes of a sum with these terms, or zero if both are finite.
inline Interval non_finite_sum(Origin origin, Interval a, Interval b) {
  const Interval first = non_finite_part(origin, a);
  const Interval second = non_finite_part(origin, b);
  if (is_uncertified(first) || is_uncertified(second)) {
    return is_uncertified(first) ? first : second;
  }
  return {first.lo + second.lo, first.lo + second.lo};
}

inline Interval non_finite_product(Origin origin, Interval a, Interval b) {
  if (is_uncertified(a) || is_uncertified(b)) {
    return is_uncertified(a) ? a : b;
  }
  return at_extremes(origin, a, b, [](double x, double y) { return x * y; });
}

// Folds over a row, from zero, to its first uncertified element, or else to NaN if it has one.
inline Interval first_without_ends(Interval so_far, Interval x) {
  return is_uncertified(so_far) || has_ends(x) ? so_far : x;
}

}  // namespace numoracle::calculus
