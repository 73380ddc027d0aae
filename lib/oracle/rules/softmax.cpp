// Bounds softmax and logsumexp along rows.
#include "calculus/softmax.hpp"

#include <algorithm>

#include "oracle/rules/rows.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

NUMORACLE_VECTORISED [[gnu::flatten]] Interval add_drifts(const ExponentialSumRule rule,
                                                          loops::Intervals row,
                                                          loops::Intervals terms, std::size_t size,
                                                          Interval top, double total) {
  double down = 0;
  double up = 0;
#pragma omp simd reduction(+ : down, up)
  for (std::size_t i = 0; i < size; ++i) {
    const Interval drift = rule.drift(row[i], terms[i], top, total);
    down += drift.lo;
    up += drift.hi;
  }
  return {down, up};
}

ExponentialSumRule exponential_sum_rule_of(const Call& call) {
  return {call.step.arithmetic,
          sum_rule_of(call),
          exponential_bound(call.step.arithmetic, call.profile()),
          static_cast<double>(call.step.row),
          call.step.is_running,
          call.node().as<ir::Fold>().contracted};
}

// Gives what a whole row yields if it is not ordinary, and otherwise zero.
Interval exception_of(const Call& call, const ExponentialSumRule& rule, const Bounds& row) {
  const Interval top = row.finite && row.size() > 0 ? Interval{} : greatest(row);
  return rule.exception(call.origin(), missing_interval(row), top);
}

struct Exponentials {
  Bounds terms;
  ExponentialTotal total;
};

Exponentials exponentials_of(const ExponentialSumRule& rule, const Bounds& row) {
  const Interval top = greatest(row);
  const Bounds terms = map_intervals([rule, top](Interval x) { return rule.term(x, top); }, row);
  const RowTotals totals = totals_of(terms);
  const Interval drifts =
      add_drifts(rule, loops::source(row), loops::source(terms), row.size(), top, totals.exact.hi);
  return {terms, rule.total(top, totals, sum_error(rule.sum, terms, totals), drifts)};
}

Bounds softmax_of(const ExponentialSumRule& sums, double division, const Bounds& row) {
  const auto [terms, total] = exponentials_of(sums, row);
  const SoftmaxRule rule(sums, total, division);
  const auto correlated = [rule](Interval x, Interval term) { return rule.correlated(x, term); };
  return sums.divides_late ? map_intervals(correlated, row, terms)
                           : map_intervals(rule, row, terms);
}

Bounds bound_softmax(const Call& call) {
  const ExponentialSumRule sums = exponential_sum_rule_of(call);
  const double division = reciprocal_error(call.step.arithmetic, call.profile());
  const std::size_t length = call.step.row;
  const auto bound_row = [&](std::size_t index) {
    const Bounds row = call.row(index);
    const Interval exception = exception_of(call, sums, row);
    return is_finite(exception)
               ? softmax_of(sums, division, row)
               : Bounds{Doubles(length, exception.lo), Doubles(length, exception.hi)};
  };
  Bounds result = call.size == length ? bound_row(0) : Bounds::unset(call.size);
  for (std::size_t start = 0; call.size > length && start < call.size; start += length) {
    const Bounds bounds = bound_row(start / length);
    std::copy_n(bounds.lo.data(), length, &result.lo[start]);
    std::copy_n(bounds.hi.data(), length, &result.hi[start]);
  }
  result.finite = all_finite(result);
  return result;
}

Bounds bound_logsumexp(const Call& call) {
  const ExponentialSumRule sums = exponential_sum_rule_of(call);
  const LogsumexpRule rule(sums, library_bound("log", call.step.arithmetic, call.profile()),
                           library_bound("log2", call.step.arithmetic, call.profile()));
  return each_element(call.size, [&](std::size_t i) {
    const Bounds row = call.row(i);
    const Interval exception = exception_of(call, sums, row);
    return is_finite(exception) ? rule(call.origin(), exponentials_of(sums, row).total) : exception;
  });
}

}  // namespace

const Rule softmax{.bound = bound_softmax, .accumulates = true, .concentrates = true};
const Rule logsumexp{.bound = bound_logsumexp, .accumulates = true, .concentrates = true};

}  // namespace numoracle::oracle::rules
