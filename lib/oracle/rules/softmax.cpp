// softmax and logsumexp, in two passes or online.
//
// Both sum terms e^(x - max). Online, a term is first taken against a running maximum and then
// rescaled, at most once for each addition that it passes through. Every error of an exponential is
// counted as a shift of its exponent:
//   - each `exp` has the library's error;
//   - the exponents of a term add up to x - max, and err by a share of that gap;
//   - with log2(e) folded into an FMA, each has a rounding of a running maximum, which lies between
//     x and max. Once that reaches 1 the form is broken, so no more is granted.
#include <algorithm>

#include "oracle/rules/exponential.hpp"
#include "oracle/rules/rules.hpp"
#include "oracle/rules/sums.hpp"

namespace numoracle::oracle::rules {
namespace {

// The errors of a product of exponentials that stands for e^(x - max).
struct Shift {
  double fixed = 0;
  double per_gap = 0;
  double per_magnitude = 0;

  Shift(const FunctionBound& exp, const Arithmetic& arithmetic, double exponentials)
      : fixed(exponentials * exp.shift),
        per_gap(std::min(exp.shift_per_unit + arithmetic.unit * (1 + exp.shift_per_unit), 0.5)),
        // The one more is for x itself, if it is scaled before the subtraction.
        per_magnitude((exponentials + 1) * arithmetic.unit) {}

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

// What the two rules have in common.
struct Exponentials {
  const Call& call;
  Arithmetic accumulator;
  FunctionBound exp;
  double rescales;
  Shift shift;

  explicit Exponentials(const Call& step_call)
      : call(step_call),
        accumulator(accumulator_of(call)),
        exp(exponential_bound(call.step.arithmetic, call.profile())),
        rescales(depth_of(call, static_cast<double>(call.step.row))),
        shift(exp, call.step.arithmetic, rescales + 1) {}

  double rescaling_error() const {
    return growth(std::max(accumulator.unit, call.step.arithmetic.unit), rescales);
  }

  // The relative error of adding and rescaling the terms. The kernel's largest term is 1, so an
  // underflow in another is a relative error too.
  double total_error(const Value& terms, const Totals& totals) const {
    const double adding = sum_error(call, accumulator, terms, totals) / totals.magnitudes;
    const double underflow = static_cast<double>(call.step.row) *
                             (exp.absolute + call.step.arithmetic.flush_below + accumulator.floor);
    return (1 + adding) * (1 + rescaling_error()) * (1 + underflow) - 1;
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

// The numerator is one exponential, perhaps rescaled once. If a later sum uses the result, the
// division may come after that sum, and then the numerator is rescaled as often as any term.
//
// An element's own uncertainty w moves its numerator and its term of the total together. At its low
// end its term is smaller than the highest by e^-w <= 1/(1 + w), and at its high end larger than
// the lowest by e^w >= 1 + w.
Value softmax_of(const Exponentials& sums, double division, const Value& row) {
  const Arithmetic& arithmetic = sums.call.step.arithmetic;
  const bool is_late = sums.call.step.is_running;
  const Interval top = greatest(row);
  const Value terms = terms_of(row, top, sums.shift);
  const Totals totals = totals_of(terms);
  const Shift own_shift = is_late ? sums.shift : Shift(sums.exp, arithmetic, 2);
  const double own = (1 + division) * (1 + growth(arithmetic.unit, 2)) *
                         (1 + (is_late ? sums.rescaling_error() : 0)) -
                     1;
  const double total = sums.total_error(terms, totals);
  const Interval factor{std::max(1 - own, 0.0) / (1 + total), (1 + own) / std::max(1 - total, 0.0)};
  // Rounding never takes a sum of positive terms below its largest.
  const double ceiling = (1 + own) * (1 + sums.rescaling_error()) *
                         std::exp(own_shift.at(magnitude(top)) + sums.shift.at(magnitude(top)));
  const double underflow = 2 * (sums.exp.absolute + arithmetic.floor);

  const auto formula = [=, all = totals.exact](Interval x, Interval numerator, Interval term) {
    const double width = smaller(x.hi - x.lo, 1e3);
    const double most = all.hi - term.hi * (width / (1 + width));
    const double least = all.lo + term.lo * width;
    const double lo = larger(numerator.lo * factor.lo / most - underflow, 0);
    const double hi = smaller(numerator.hi * factor.hi / least, ceiling) + underflow;
    return arithmetic.flushed({lo, x.hi == -infinity ? 0 : hi});
  };
  return map_intervals(formula, row, is_late ? terms : terms_of(row, top, own_shift), terms);
}

Value bound_softmax(const Call& call) {
  const Exponentials sums(call);
  const double division = reciprocal_error(call.step.arithmetic, call.profile());
  const std::size_t length = call.step.row;
  Value result = Value::unset(call.size);
  for (std::size_t start = 0; start < call.size; start += length) {
    const Value row = call.row(start / length);
    const Interval exception = sums.exception(row);
    const Value bounds = is_finite(exception)
                             ? softmax_of(sums, division, row)
                             : Value{Array(length, exception.lo), Array(length, exception.hi)};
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
    const Interval top = greatest(row);
    const Value terms = terms_of(row, top, sums.shift);
    const Totals totals = totals_of(terms);
    const double total_error = sums.total_error(terms, totals);
    const Interval total = widened(totals.exact, total_error, 0);
    // The kernel's own largest term and the count of terms bound its total as well.
    const double top_error = sums.shift.at(magnitude(top)) + sums.rescaling_error();
    const double most_log =
        std::log(static_cast<double>(row.size()) * (1 + total_error)) + top_error;
    const double log = std::min(std::abs(std::log(total.hi)) + (top.hi - top.lo), most_log);
    const double log_error = log_relative * std::max(log, top_error) + log_absolute;
    const Interval exact{std::max(top.hi + std::log(total.lo), top.lo - top_error) - log_error,
                         top.hi + std::log(total.hi) + log_error};
    const Interval bound =
        arithmetic.flushed(widened(exact, growth(arithmetic.unit, 3), arithmetic.floor));
    result.set(i, magnitude(exact) <= arithmetic.max ? bound : call.lost(Loss::range));
  }
  return result;
}

}  // namespace

const Rule softmax{bound_softmax};
const Rule logsumexp{bound_logsumexp};

}  // namespace numoracle::oracle::rules
