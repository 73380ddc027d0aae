// The rules for softmax and logsumexp, in two passes or online.
//
// Both sum terms e^(x - max). Online, a term is first taken against a running maximum and then
// rescaled, at most once for each addition that it passes through. Every error of an exponential is
// counted as a shift of its exponent:
//   - each `exp` has the library's error;
//   - the exponents of a term add up to x - max, and err by a share of that gap;
//   - with log2(e) folded into an FMA, each has a rounding of a running maximum, which lies between
//     x and max. Once such roundings add up to 1 the form is broken, and no more is granted.
//
// A row takes three passes: for its maximum, for the totals of its terms, and for their drift.
#pragma once

#include "calculus/exponential.hpp"
#include "calculus/sums.hpp"

namespace numoracle::calculus {

// What a kernel can make of the sum of a row's terms.
struct ExponentialTotal {
  Interval top;          // This bounds the row's maximum.
  Interval exact;        // This is the sum of the terms.
  Interval factor;       // The kernel's total is `exact` times this.
  double top_error = 0;  // The largest term shifts by this, when it is rescaled as often as any.
};

// The part that the two rules have in common.
struct ExponentialSumRule {
  Arithmetic arithmetic;
  SumRule sum;
  FunctionBound exp_error;
  double count;
  double rescales;
  // If a later sum uses a softmax, the division may follow that sum. Numerators are then rescaled
  // with the total, and a kernel loses nothing by folding at every step, so it may.
  bool divides_late;
  // If this is true, the kernel may fold even in a rescale that leaves the maximum where it was.
  bool folds_always;
  double folds;  // drift() counts this many rescales.
  // These three make up the shift of a term that is rescaled once.
  double fixed_shift;
  double shift_per_gap;
  double shift_per_magnitude;

  ExponentialSumRule(const Arithmetic& working, const SumRule& adding, const FunctionBound& bound,
                     double length, bool is_late, bool is_contracted)
      : arithmetic(working),
        sum(adding),
        exp_error(bound),
        count(length),
        rescales(adding.depth(length)),
        divides_late(is_late),
        folds_always(is_contracted),
        folds(is_late ? 0 : larger(rescales - 1, 0)),
        fixed_shift(2 * bound.shift),
        shift_per_gap(
            smaller(bound.shift_per_unit + working.unit * (1 + bound.shift_per_unit), 0.5)),
        // One rounding is for x itself, if it is scaled before the subtraction.
        shift_per_magnitude((2 + larger(is_late ? rescales : 0, 1)) * working.unit) {}

  // Gives what a whole row yields if it is not ordinary, and otherwise zero. Masks are ordinary.
  // `missing` is the row's first_without_ends(), and `top` bounds its maximum.
  Interval exception(Origin origin, Interval missing, Interval top) const {
    if (!is_finite(missing)) {
      return missing;
    }
    if (count > sum.accumulator.max) {
      return origin.lost(Loss::range);
    }
    if (top.lo == -infinity) {
      return origin.lost(Loss::masked);
    }
    return top.hi == infinity ? origin.lost(Loss::non_finite) : Interval{};
  }

  double shift_at(double size) const {
    return fixed_shift + smaller(shift_per_magnitude * size, 1);
  }

  // Bounds one term, measured from the highest that the maximum can be.
  Interval term(Interval x, Interval top) const {
    const double error = shift_at(larger(magnitude(x), magnitude(top)));
    return {exponential((x.lo - top.hi) * (1 + shift_per_gap) - error),
            exponential((x.hi - top.hi) * (1 - shift_per_gap) + error)};
  }

  // Bounds how far folding moves the term `t` of `x` through the rescales after its first, down
  // and up. `total` is the most that all the terms add up to.
  //
  // Unless the kernel always folds, only a rescale that raises the maximum counts, and there are at
  // most total/t larger elements to raise it. A shift z <= 1 takes from a term at most z or 2/3 of
  // it, and adds at most z + z².
  Interval drift(Interval x, Interval t, Interval top, double total) const {
    const double each = smaller(arithmetic.unit * larger(magnitude(x), magnitude(top)), 1);
    const double most = smaller(each * folds, 1);
    const double raising = folds_always ? infinity : total;
    return {smaller(each * smaller(folds * t.lo, raising), t.lo * (2.0 / 3)),
            smaller(each * smaller(folds * t.hi, raising), t.hi) * (1 + most)};
  }

  // Returns the logarithm of what a term's rescales add to its shift: each a product and an `exp`.
  double rescaling() const {
    const double unit = sum.accumulator.unit;
    const double product = -log1p(-larger(unit, arithmetic.unit));
    const double conversions = unit > arithmetic.unit ? 1 : 0;
    return (rescales + conversions) * product + larger(rescales - 1, 0) * exp_error.shift;
  }

  // `error` is that of adding the terms, and `drifts` is the sum of their drift().
  ExponentialTotal total(Interval top, const RowTotals& terms, double error,
                         Interval drifts) const {
    // The kernel's largest term is 1, so an underflow in another is a relative error too.
    const double underflow =
        count * (exp_error.absolute + arithmetic.flush_below + sum.accumulator.floor);
    const double adding = error / terms.magnitudes;
    const double down = terms.exact.lo > 0 ? drifts.lo / terms.exact.lo : 0;
    return {top,
            terms.exact,
            {larger(0, 1 - adding - underflow) * (1 - down) * exp(-rescaling()),
             (1 + adding + underflow) * (1 + drifts.hi / terms.exact.hi) * exp(rescaling())},
            shift_at(magnitude(top)) + rescaling() +
                smaller(1, folds * arithmetic.unit * magnitude(top))};
  }
};

// Bounds the elements of one row of a softmax. A numerator is its term, and takes a product for
// its rescale and a division.
struct SoftmaxRule {
  Arithmetic arithmetic;
  Interval all;     // This is the sum of the terms.
  Interval factor;  // An element is its term's share of `all`, times this.
  Interval scale;   // This is factor / all.
  double ceiling;
  double underflow;

  SoftmaxRule(const ExponentialSumRule& rule, const ExponentialTotal& total, double division)
      : arithmetic(rule.arithmetic),
        all(total.exact),
        underflow(2 * (rule.exp_error.absolute + rule.arithmetic.floor)) {
    const double rescaling = rule.divides_late ? exp(rule.rescaling()) : 1;
    const double own = (1 + division) * (1 + growth(arithmetic.unit, 2)) * rescaling - 1;
    factor = {larger(0, 1 - own) / total.factor.hi, (1 + own) / total.factor.lo};
    scale = {factor.lo / all.hi, factor.hi / all.lo};
    // Rounding never takes a sum of positive terms below its largest.
    ceiling = (1 + own) * exp(rule.shift_at(magnitude(total.top)) + total.top_error);
  }

  Interval operator()(Interval x, Interval term) const {
    return limited(x, {term.lo * scale.lo, term.hi * scale.hi});
  }

  // Use this where the softmax divides late. Scores that feed attention are far from exact, so it
  // pays to note that an element's own uncertainty w moves its numerator and its part of the total
  // together. At its low end its term is below the highest by e^-w <= 1/(1 + w), and at its high
  // end above the lowest by e^w >= 1 + w.
  Interval correlated(Interval x, Interval term) const {
    const double width = smaller(x.hi - x.lo, 1e3);
    const double most = all.hi - term.hi * (width / (1 + width));
    const double least = all.lo + term.lo * width;
    return limited(x, {term.lo * factor.lo / most, term.hi * factor.hi / least});
  }

 private:
  Interval limited(Interval x, Interval p) const {
    const double hi = smaller(p.hi, ceiling) + underflow;
    return arithmetic.flushed({larger(p.lo - underflow, 0), x.hi == -infinity ? 0 : hi});
  }
};

// Bounds max + log(total). In base 2 that is (max·log2(e) + log2(total))·ln 2, with two more
// roundings.
struct LogsumexpRule {
  Arithmetic arithmetic;
  double count;
  double log_relative;
  double log_absolute;

  LogsumexpRule(const ExponentialSumRule& rule, const FunctionBound& natural,
                const FunctionBound& binary)
      : arithmetic(rule.arithmetic),
        count(rule.count),
        log_relative(
            larger(natural.relative, (1 + binary.relative) * (1 + growth(arithmetic.unit, 2)) - 1)),
        log_absolute(larger(natural.absolute, binary.absolute)) {}

  Interval operator()(Origin origin, const ExponentialTotal& total) const {
    const Interval top = total.top;
    const Interval logs{log(total.exact.lo * total.factor.lo),
                        log(total.exact.hi * total.factor.hi)};
    // The kernel measures from its own maximum: its total is no less than its largest term, and no
    // more than as many of them as the row has.
    const double most = log(count * total.factor.hi) + total.top_error;
    const double size = larger(total.top_error, smaller(most, logs.hi + (top.hi - top.lo)));
    const double error = log_relative * size + log_absolute;
    const Interval exact{larger(top.lo - total.top_error, top.hi + logs.lo) - error,
                         top.hi + logs.hi + error};
    const Interval bound =
        arithmetic.flushed(widened(exact, growth(arithmetic.unit, 3), arithmetic.floor));
    return magnitude(exact) <= arithmetic.max ? bound : origin.lost(Loss::range);
  }
};

}  // namespace numoracle::calculus
