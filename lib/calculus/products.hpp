// The rules for products in any association, for reciprocals and for powers.
#pragma once

#include "calculus/non_finite.hpp"

namespace numoracle::calculus {

// The result has one value only if f64 multiplies exactly.
inline Interval exact_product(Interval a, Interval b) {
  const double first = a.lo * b.lo;
  const Interval low = hull({first, first}, {a.lo * b.hi, a.lo * b.hi});
  const Interval high = hull({a.hi * b.lo, a.hi * b.lo}, {a.hi * b.hi, a.hi * b.hi});
  const Interval all = hull(low, high);
  const double slack = both(all.lo == all.hi, fma(a.lo, b.lo, -first) == 0) ? 0 : 0x1p-52;
  const bool underflows = both(magnitude(all) < own_floor, smaller(magnitude(a), magnitude(b)) > 0);
  const double lost = underflows ? own_floor : 0;
  return {all.lo - (slack * fabs(all.lo) + lost), all.hi + (slack * fabs(all.hi) + lost)};
}

inline Interval exact_square(Interval x) {
  const Interval size{least_magnitude(x), magnitude(x)};
  const Interval square = exact_product(size, size);
  return {larger(square.lo, 0), square.hi};
}

// Folds over the factors, from [1, 1], to the least and the greatest magnitude that the product of
// any of them can have.
inline Interval partial_products(Interval so_far, Interval factor) {
  return {so_far.lo * smaller(least_magnitude(factor), 1),
          so_far.hi * larger(magnitude(factor), 1)};
}

// The errors of a product of several factors, whatever the order of its multiplications.
//
// Each of them rounds by a share of its own result, and so by the same share of the whole. One that
// underflows errs by the floor instead, or may be flushed, and the factors still to come magnify
// that by at most the greatest partial product.
struct ProductRule {
  Arithmetic arithmetic;
  int factors;
  double relative;
  double underflow;
  bool may_be_exact;

  // `power_error` is the relative error beyond the roundings, where `pow` may stand in for some.
  ProductRule(const Arithmetic& working, int count, int roundings, double power_error)
      : arithmetic(working),
        factors(count),
        relative((1 + growth(working.unit, roundings)) * (1 + power_error) - 1),
        underflow((count - 1) * working.floor + power_error * working.normal),
        may_be_exact(power_error == 0) {}

  // If this is true, Arithmetic::rounded and Arithmetic::error are the rule, and are tighter.
  bool is_one_multiplication() const { return factors == 2 && may_be_exact; }

  // If the format holds the whole product, it holds every part of it, and nothing rounds.
  Interval operator()(Interval exact, Interval partials) const {
    const double gain = magnification(partials);
    const bool is_exact =
        both(both(may_be_exact, exact.lo == exact.hi), arithmetic.nearest(exact.lo) == exact.lo);
    const Interval x = widened(exact, is_exact ? 0 : relative, underflow * gain);
    const Interval result = or_zero(x, arithmetic.flush_below * gain);
    const bool overflows = partials.hi * (1 + relative) > arithmetic.max;
    return {result.lo, overflows ? infinity : result.hi};
  }

  double error(Interval result, Interval partials) const {
    return (relative + own_error) * magnitude(result) +
           (underflow + arithmetic.flush_below) * magnification(partials);
  }

  // This does for any number of factors what mended() does for other rules. factor(i) is an
  // Interval. Once a factor is not finite, only the signs and zeros of the others matter.
  template <typename Factor>
  Interval mended(Origin origin, Interval computed, Factor factor) const {
    int extreme = -1;
    for (int i = 0; i < factors; ++i) {
      if (is_uncertified(factor(i))) {
        return factor(i);
      }
      extreme = extreme < 0 && !is_finite(factor(i)) ? i : extreme;
    }
    if (extreme < 0) {
      return is_within(computed, arithmetic.max) ? computed : origin.lost(Loss::range);
    }
    Interval total = non_finite_product(origin, factor(extreme), {1, 1});
    Interval partials{1, 1};
    for (int i = 0; i < factors; ++i) {
      total = i == extreme ? total : non_finite_product(origin, total, factor(i));
      partials = partial_products(partials, factor(i));
    }
    // The finite factors may underflow to zero before they meet an infinity.
    const bool may_vanish = factors > 2 && partials.lo < arithmetic.normal;
    return may_vanish && fabs(total.lo) == infinity ? origin.lost(Loss::non_finite) : total;
  }

 private:
  // This is zero unless some partial product can underflow.
  double magnification(Interval partials) const {
    const bool underflows = partials.lo < arithmetic.normal * (1 + 2 * relative);
    return underflows ? partials.hi * (1 + relative) : 0;
  }
};

// A division is bounded as a product with a reciprocal, which covers both ways of doing it.
struct ReciprocalRule {
  Arithmetic arithmetic;
  double relative;  // The library's division errs by this share of its result.

  Interval operator()(Interval x) const {
    const Interval exact{1 / x.hi, 1 / x.lo};
    const bool is_power_of_two = both(x.lo == x.hi, has_no_fraction(x.lo));
    const bool is_exact = both(is_power_of_two, arithmetic.nearest(exact.lo) == exact.lo);
    // Below the normal range, an error of so many ulp is absolute.
    const double absolute = magnitude(exact) < arithmetic.normal ? relative * arithmetic.normal : 0;
    const Interval result =
        arithmetic.flushed(widened(exact, is_exact ? 0 : relative, is_exact ? 0 : absolute));
    return {result.lo, least_magnitude(x) > 0 ? result.hi : infinity};
  }
  Interval non_finite(Origin origin, Interval x) const {
    return at_extremes(origin, {1, 1}, x, [](double one, double y) { return one / y; });
  }
  Interval beyond_range(Origin origin, Interval x) const {
    return origin.lost(least_magnitude(x) > 0 ? Loss::range : Loss::domain);
  }

  // 1/(c + e) = 1/c - e/c² + e²/(c²·(c + e)). This adds the last term and the library's error to
  // the `rest` of a linear form, where |e| <= reach and `inverse` is 1/c. The slope 1/c² may
  // underflow in f64 where its product with e does not.
  double rest_after(double rest, double reach, double inverse, Interval result) const {
    const double remainder =
        (reach * inverse) * (reach * inverse) * magnitude(result) + own_floor * reach;
    return rest + remainder + relative * (magnitude(result) + arithmetic.normal) +
           arithmetic.flush_below;
  }
};

// x^y is monotone in each operand for x >= 0, and on each side of zero for a whole y.
inline Interval exact_power(Interval x, Interval y) {
  const bool is_whole = y.lo == y.hi && y.lo == floor(y.lo);
  if ((x.lo < 0 && !is_whole) || (least_magnitude(x) == 0 && y.lo < 0)) {
    return {not_a_number, not_a_number};
  }
  const double bases[] = {x.lo, x.hi, nearest_to(0, x)};
  const double exponents[] = {y.lo, y.hi};
  Interval range{infinity, -infinity};
  for (const double base : bases) {
    for (const double exponent : exponents) {
      const double corner = pow(base, exponent);
      range = hull(range, {corner, corner});
    }
  }
  return range;
}

// Fast math takes exp2(y·log2(x)), so the errors of the logarithm and of the product land in the
// exponent.
struct PowerRule {
  Arithmetic arithmetic;
  bool is_fast;
  FunctionBound precise;
  FunctionBound logarithm;
  FunctionBound exponential;

  Interval operator()(Interval x, Interval y) const {
    double relative = precise.relative;
    double absolute = precise.absolute;
    if (is_fast && magnitude(x) > 0) {
      // A base that reaches zero takes the result there too, so only its upper end matters.
      const double least =
          least_magnitude(x) > 0 ? least_magnitude(x) : smaller(arithmetic.normal, magnitude(x));
      const double size = larger(log2(magnitude(x)), fabs(log2(least)));
      const double log_error = logarithm.absolute + (logarithm.relative + arithmetic.unit) * size;
      const double shift =
          ln2 * magnitude(y) * log_error * (1 + arithmetic.unit) + ln2 * arithmetic.floor;
      relative = larger(exp(shift) * (1 + exponential.relative) - 1, relative);
      absolute = larger(exponential.absolute, absolute);
    }
    const Interval exact = exact_power(x, y);
    Interval result = widened(exact, relative, absolute);
    // A large shift may bring back a result that underflows even in f64.
    if (is_fast && x.hi > 0 && magnitude(exact) < own_floor) {
      result.hi = own_floor * (1 + relative) + absolute;
    }
    return arithmetic.flushed(result);
  }

  // The special cases of `pow` are exact. They stand only if every kernel meets the same one, and
  // under fast math only if exp2(y·log2(x)) agrees, which it does not for 1 ** inf or inf ** 0.
  Interval non_finite(Origin origin, Interval x, Interval y) const {
    const Interval result =
        at_extremes(origin, x, y, [](double base, double power) { return pow(base, power); });
    const bool base_varies = x.lo < x.hi && (!is_finite(x) || (x.lo <= 1 && x.hi >= 1));
    const bool exponent_varies = y.lo < y.hi && (!is_finite(y) || x.lo < 0);
    bool agrees = !base_varies && !exponent_varies;
    if (is_fast) {
      const Interval logs{log2(x.lo) - logarithm.absolute, log2(x.hi) + logarithm.absolute};
      const Interval fast =
          at_extremes(origin, logs, y, [](double l, double power) { return exp2(power * l); });
      agrees = agrees && are_same(fast.lo, result.lo) && are_same(fast.hi, result.hi);
    }
    return agrees ? result : origin.lost(Loss::non_finite);
  }

  Interval beyond_range(Origin origin, Interval x, Interval y) const {
    return origin.lost(is_nan(exact_power(x, y)) ? Loss::domain : Loss::range);
  }
};

}  // namespace numoracle::calculus
