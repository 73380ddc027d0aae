// softmax and logsumexp, in two passes or online.
//
// Both sum terms e^(x - max). Online, a term is first taken against a running maximum and then
// rescaled, at most once for each addition that it passes through. Every error of an exponential is
// counted as a shift of its exponent:
//   - each `exp` has the library's error;
//   - the exponents of a term add up to x - max, and err by a share of that gap;
//   - with log2(e) folded into an FMA, each has a rounding of a running maximum, which lies between
//     x and max. Once such roundings add up to 1 the form is broken, and no more is granted.
#include <algorithm>

#include "oracle/rules/exponential.hpp"
#include "oracle/rules/rules.hpp"
#include "oracle/rules/sums.hpp"

namespace numoracle::oracle::rules {
namespace {

// The errors of e^(x - max), rescaled once.
struct Shift {
  double fixed = 0;
  double per_gap = 0;
  double per_magnitude = 0;

  double at(double size) const { return fixed + smaller(per_magnitude * size, 1); }
};

// The terms of a row, measured from the highest that its maximum can be.
Value terms_of(const Value& row, Interval top, const Shift shift) {
  const auto formula = [top, shift](Interval x) {
    const double error = shift.at(larger(magnitude(x), magnitude(top)));
    return Interval{exponential((x.lo - top.hi) * (1 + shift.per_gap) - error),
                    exponential((x.hi - top.hi) * (1 - shift.per_gap) + error)};
  };
  return map_intervals(formula, row);
}

// How far folding moves a row's total through the rescales after the first, down and up.
//
// Only a rescale that raises the maximum counts, and for a term t there are at most total/t larger
// elements to raise it. A shift z <= 1 takes from a term at most z or 2/3 of it, and adds z + z².
NUMORACLE_VECTORISED [[gnu::flatten]] Interval drift_of(loops::Intervals row,
                                                        loops::Intervals terms, std::size_t size,
                                                        double total, double top, double rescales,
                                                        double unit) {
  double down = 0;
  double up = 0;
#pragma omp simd reduction(+ : down, up)
  for (std::size_t i = 0; i < size; ++i) {
    const double each = smaller(unit * larger(larger(-row.lo[i], row.hi[i]), top), 1);
    const double most = smaller(each * rescales, 1);
    down += smaller(each * smaller(rescales * terms.lo[i], total), terms.lo[i] * (2.0 / 3));
    up += smaller(each * smaller(rescales * terms.hi[i], total), terms.hi[i]) * (1 + most);
  }
  return {down, up};
}

// A row's terms, and what the kernel can make of their sum.
struct RowTotal {
  Interval top;
  Value terms;
  Interval exact;
  Interval factor;       // From `exact` to the kernel's total.
  double top_error = 0;  // The shift of the largest term, rescaled as often as any.
};

// What the two rules have in common.
struct Exponentials {
  const Call& call;
  const Arithmetic& arithmetic;
  Arithmetic accumulator;
  FunctionBound exp;
  double rescales;
  // If a later sum uses a softmax, the division may follow that sum. Numerators are then rescaled
  // with the total, and a kernel loses nothing by folding at every step, so it may.
  bool divides_late;
  Shift shift;

  explicit Exponentials(const Call& step_call)
      : call(step_call),
        arithmetic(call.step.arithmetic),
        accumulator(accumulator_of(call)),
        exp(exponential_bound(arithmetic, call.profile())),
        rescales(depth_of(call, static_cast<double>(call.step.row))),
        divides_late(call.step.is_running) {
    shift.fixed = 2 * exp.shift;
    shift.per_gap = std::min(exp.shift_per_unit + arithmetic.unit * (1 + exp.shift_per_unit), 0.5);
    // One rounding is for x itself, if it is scaled before the subtraction.
    shift.per_magnitude = (2 + std::max(divides_late ? rescales : 0, 1.0)) * arithmetic.unit;
  }

  // The logarithm of what a term's rescales add to `shift`: each a product, and an `exp`.
  double rescaling() const {
    const double product = -std::log1p(-std::max(accumulator.unit, arithmetic.unit));
    const double conversions = accumulator.unit > arithmetic.unit ? 1 : 0;
    return (rescales + conversions) * product + std::max(rescales - 1, 0.0) * exp.shift;
  }

  RowTotal total_of(const Value& row) const {
    RowTotal total{greatest(row)};
    total.terms = terms_of(row, total.top, shift);
    const Totals totals = totals_of(total.terms);
    total.exact = totals.exact;
    const double folds = divides_late ? 0 : std::max(rescales - 1, 0.0);
    const Interval drift = drift_of(loops::source(row), loops::source(total.terms), row.size(),
                                    totals.exact.hi, magnitude(total.top), folds, arithmetic.unit);
    // The kernel's largest term is 1, so an underflow in another is a relative error too.
    const double underflow = static_cast<double>(row.size()) *
                             (exp.absolute + arithmetic.flush_below + accumulator.floor);
    const double adding = sum_error(call, accumulator, total.terms, totals) / totals.magnitudes;
    const double down = totals.exact.lo > 0 ? drift.lo / totals.exact.lo : 0;
    total.factor = {
        std::max(1 - adding - underflow, 0.0) * (1 - down) * std::exp(-rescaling()),
        (1 + adding + underflow) * (1 + drift.hi / totals.exact.hi) * std::exp(rescaling())};
    total.top_error = shift.at(magnitude(total.top)) + rescaling() +
                      std::min(folds * arithmetic.unit * magnitude(total.top), 1.0);
    return total;
  }

  // What a whole row yields if it is not ordinary, and otherwise zero. Masks are ordinary.
  Interval exception(const Value& row) const {
    const Interval missing = missing_interval(row);
    if (!is_finite(missing)) {
      return missing;
    }
    if (static_cast<double>(row.size()) > accumulator.max) {
      return call.lost(Loss::range);
    }
    const Interval top = row.finite && row.size() > 0 ? Interval{} : greatest(row);
    if (top.lo == -infinity) {
      return call.lost(Loss::masked);
    }
    return top.hi == infinity ? call.lost(Loss::non_finite) : Interval{};
  }
};

// A numerator is its term, and takes a product for its rescale and a division.
//
// Scores that feed attention are far from exact, so there it pays to note that an element's own
// uncertainty w moves its numerator and its part of the total together. At its low end its term is
// below the highest by e^-w <= 1/(1 + w), and at its high end above the lowest by e^w >= 1 + w.
Value softmax_of(const Exponentials& sums, double division, const Value& row) {
  const RowTotal total = sums.total_of(row);
  const double rescaling = sums.divides_late ? std::exp(sums.rescaling()) : 1;
  const double own = (1 + division) * (1 + growth(sums.arithmetic.unit, 2)) * rescaling - 1;
  const Interval factor{std::max(1 - own, 0.0) / total.factor.hi, (1 + own) / total.factor.lo};
  // Rounding never takes a sum of positive terms below its largest.
  const double ceiling =
      (1 + own) * std::exp(sums.shift.at(magnitude(total.top)) + total.top_error);
  const auto bounded = [arithmetic = sums.arithmetic, ceiling,
                        underflow = 2 * (sums.exp.absolute + sums.arithmetic.floor)](Interval x,
                                                                                     Interval p) {
    const double hi = smaller(p.hi, ceiling) + underflow;
    return arithmetic.flushed({larger(p.lo - underflow, 0), x.hi == -infinity ? 0 : hi});
  };
  if (!sums.divides_late) {
    const Interval scale{factor.lo / total.exact.hi, factor.hi / total.exact.lo};
    const auto formula = [bounded, scale](Interval x, Interval term) {
      return bounded(x, {term.lo * scale.lo, term.hi * scale.hi});
    };
    return map_intervals(formula, row, total.terms);
  }
  const auto formula = [bounded, factor, all = total.exact](Interval x, Interval term) {
    const double width = smaller(x.hi - x.lo, 1e3);
    const double most = all.hi - term.hi * (width / (1 + width));
    const double least = all.lo + term.lo * width;
    return bounded(x, {term.lo * factor.lo / most, term.hi * factor.hi / least});
  };
  return map_intervals(formula, row, total.terms);
}

Value bound_softmax(const Call& call) {
  const Exponentials sums(call);
  const double division = reciprocal_error(call.step.arithmetic, call.profile());
  const std::size_t length = call.step.row;
  const auto bound_row = [&](std::size_t index) {
    const Value row = call.row(index);
    const Interval exception = sums.exception(row);
    return is_finite(exception) ? softmax_of(sums, division, row)
                                : Value{Array(length, exception.lo), Array(length, exception.hi)};
  };
  Value result = call.size == length ? bound_row(0) : Value::unset(call.size);
  for (std::size_t start = 0; call.size > length && start < call.size; start += length) {
    const Value bounds = bound_row(start / length);
    std::copy_n(bounds.lo.data(), length, &result.lo[start]);
    std::copy_n(bounds.hi.data(), length, &result.hi[start]);
  }
  result.finite = all_finite(result);
  return result;
}

// max + log(total). In base 2 that is (max·log2(e) + log2(total))·ln 2, with two more roundings.
Value bound_logsumexp(const Call& call) {
  const Exponentials sums(call);
  const Arithmetic& arithmetic = call.step.arithmetic;
  const FunctionBound natural = library_bound("log", arithmetic, call.profile());
  const FunctionBound binary = library_bound("log2", arithmetic, call.profile());
  const double log_relative =
      std::max(natural.relative, (1 + binary.relative) * (1 + growth(arithmetic.unit, 2)) - 1);
  const double log_absolute = std::max(natural.absolute, binary.absolute);

  Value result = Value::unset(call.size);
  for (std::size_t i = 0; i < call.size; ++i) {
    const Value row = call.row(i);
    if (const Interval exception = sums.exception(row); !is_finite(exception)) {
      result.set(i, exception);
      continue;
    }
    const RowTotal total = sums.total_of(row);
    const Interval top = total.top;
    const Interval logs{std::log(total.exact.lo * total.factor.lo),
                        std::log(total.exact.hi * total.factor.hi)};
    // The kernel measures from its own maximum: its total is no less than its largest term, and no
    // more than as many of them as the row has.
    const double most =
        std::log(static_cast<double>(row.size()) * total.factor.hi) + total.top_error;
    const double size = std::max(std::min(logs.hi + (top.hi - top.lo), most), total.top_error);
    const double error = log_relative * size + log_absolute;
    const Interval exact{std::max(top.hi + logs.lo, top.lo - total.top_error) - error,
                         top.hi + logs.hi + error};
    const Interval bound =
        arithmetic.flushed(widened(exact, growth(arithmetic.unit, 3), arithmetic.floor));
    result.set(i, magnitude(exact) <= arithmetic.max ? bound : call.lost(Loss::range));
  }
  return result;
}

}  // namespace

const Rule softmax{.bound = bound_softmax, .accumulates = true, .concentrates = true};
const Rule logsumexp{.bound = bound_logsumexp, .accumulates = true, .concentrates = true};

}  // namespace numoracle::oracle::rules
