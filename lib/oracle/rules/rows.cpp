// OpenMP vectorises a reduction only over plain variables, so these loops merge field by field.
#include "oracle/rules/rows.hpp"

#include <algorithm>

#include "oracle/form.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

NUMORACLE_VECTORISED [[gnu::flatten]] RowTotals add_up(const double* lo, const double* hi,
                                                       std::size_t size) {
  double low = 0;
  double high = 0;
  double positive = 0;
  double negative = 0;
  double magnitudes = 0;
  double nonzero = 0;
#pragma omp simd reduction(+ : low, high, positive, negative, magnitudes, nonzero)
  for (std::size_t i = 0; i < size; ++i) {
    const RowTotals one = RowTotals::of({lo[i], hi[i]});
    low += one.exact.lo;
    high += one.exact.hi;
    positive += one.positive;
    negative += one.negative;
    magnitudes += one.magnitudes;
    nonzero += one.nonzero;
  }
  return {{low, high}, positive, negative, magnitudes, nonzero};
}

NUMORACLE_VECTORISED [[gnu::flatten]] double least_quantum(const double* lo, const double* hi,
                                                           std::size_t size) {
  double quantum = infinity;
#pragma omp simd reduction(min : quantum)
  for (std::size_t i = 0; i < size; ++i) {
    quantum = smaller(quantum, quantum_of({lo[i], hi[i]}));
  }
  return quantum;
}

NUMORACLE_VECTORISED [[gnu::flatten]] RowSquares add_squares(const double* lo, const double* hi,
                                                             std::size_t size, double mean) {
  double deviations = 0;
  double radii = 0;
  double magnitudes = 0;
  double farthest = 0;
#pragma omp simd reduction(+ : deviations, radii, magnitudes) reduction(max : farthest)
  for (std::size_t i = 0; i < size; ++i) {
    const RowSquares one = RowSquares::of({lo[i], hi[i]}, mean);
    deviations += one.deviations;
    radii += one.radii;
    magnitudes += one.magnitudes;
    farthest = larger(farthest, one.farthest);
  }
  return {deviations, radii, magnitudes, farthest};
}

NUMORACLE_VECTORISED [[gnu::flatten]] Interval find_greatest(const double* lo, const double* hi,
                                                             std::size_t size) {
  double low = -infinity;
  double high = -infinity;
#pragma omp simd reduction(max : low, high)
  for (std::size_t i = 0; i < size; ++i) {
    low = larger(low, lo[i]);
    high = larger(high, hi[i]);
  }
  return {low, high};
}

RowRepeats repeats_of(const Bounds& terms, double last_place) {
  const Doubles groups =
      map_numbers([last_place](Interval x) { return std::rint(middle(x) / last_place); }, terms);
  const std::vector<std::uint32_t> counts = repeats(groups.span());
  RowRepeats found;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const double count = magnitude(terms[i]) > 0 ? counts[i] : 0;
    found = {found.squares + count, std::max(found.largest, count)};
  }
  return found;
}

// Looks through the steps that only move a value, or read it in the working format.
const Step& source_step(const Call& call, StepId id) {
  const Step& step = call.steps.steps[id];
  const bool passes_on = step.rule->is_view || step.rule == &flush || step.rule == &narrow;
  return passes_on ? source_step(call, step.operands[0]) : step;
}

// A kernel that may round the weights of a softmax may also divide by the sum of the rounded ones.
// The largest weight is then at least 1, so that sum is off by a share r of at most one rounding
// and a floor for each weight, and a quotient by r / (1 - r). No more than a half is granted.
double divisor_error_of(const Call& call, const Step& reader) {
  double worst = 0;
  for (const StepId operand : reader.operands) {
    const Step& weights = source_step(call, operand);
    if (weights.rule->is_product && &reader == &call.step) {
      worst = std::max(worst, divisor_error_of(call, weights));
    } else if (weights.rule == &allow && !weights.arithmetic.is_ideal &&
               info(weights.held).is_float &&
               source_step(call, weights.operands[0]).rule == &softmax) {
      const Conversion conversion = call.steps.program.nodes[weights.node].conversion();
      const double step_share = 2 * unit_roundoff(conversion.format) +
                                call.step.late_divisor * smallest_subnormal(conversion.format);
      const double share = (rounds_to_nearest(conversion.rounding) ? 0.5 : 1) * step_share;
      worst = std::max(worst, share < 0.5 ? share / (1 - share) : 1);
    }
  }
  return worst;
}

}  // namespace

DeclaredArithmetic accumulator_of(const Call& call) {
  return call.step.arithmetic.is_ideal
             ? call.step.arithmetic
             : arithmetic_of(call.node().accumulation().format, call.node().math, call.profile());
}

SumRule sum_rule_of(const Call& call) {
  const std::optional<std::int64_t> depth = call.node().accumulation().depth;
  DeclaredArithmetic accumulator = accumulator_of(call);
  // Any reduction may add with atomicAdd, which flushes f32 subnormals whatever the math mode. A
  // narrower accumulator may be an f32 too.
  const bool may_use_atomics = call.node().traits().category != ir::OpClass::scan;
  if (may_use_atomics && info(accumulator.format).is_float && accumulator.format != Format::f64) {
    accumulator.flush_below = smallest_normal(Format::f32);
  }
  return {.accumulator = accumulator,
          .most_depth = depth ? static_cast<double>(*depth) : infinity,
          .deviations = call.steps.deviations,
          .late_divisor = call.step.late_divisor,
          .divisor_error = call.step.late_divisor > 0 ? divisor_error_of(call, call.step) : 0};
}

RowTotals totals_of(const Bounds& row) {
  RowTotals totals = add_up(row.lo.data(), row.hi.data(), row.size());
  // The quantum has a pass of its own, which one term that is not a known number spares.
  const bool is_settled = row.size() > 0 && quantum_of(row[0]) == 0;
  totals.quantum = is_settled ? 0 : least_quantum(row.lo.data(), row.hi.data(), row.size());
  return totals;
}

RowSquares squares_of(const Bounds& row, const RowTotals& totals) {
  const double mean = middle(totals.exact) / static_cast<double>(row.size());
  return add_squares(row.lo.data(), row.hi.data(), row.size(), mean);
}

Interval greatest(const Bounds& row) {
  return find_greatest(row.lo.data(), row.hi.data(), row.size());
}

double span_of(const Bounds& row) {
  return std::ranges::max(row.hi.span()) - std::ranges::min(row.lo.span());
}

Interval missing_interval(const Bounds& row) {
  Interval missing;
  for (std::size_t i = 0; !row.finite && i < row.size(); ++i) {
    missing = first_without_ends(missing, row[i]);
  }
  return missing;
}

Interval non_finite_total(Origin origin, const Arithmetic& accumulator, const Bounds& row) {
  RowExtremes extremes;
  for (std::size_t i = 0; !row.finite && i < row.size(); ++i) {
    extremes = extremes.merged(origin, RowExtremes::of(row[i]));
  }
  return extremes.result(origin, accumulator);
}

double sum_error(const SumRule& rule, const Bounds& terms, const RowTotals& totals) {
  const double worst = rule.worst_error(totals);
  if (worst == 0 || rule.deviations == 0) {
    return worst;
  }
  return rule.likely_error(totals, worst, repeats_of(terms, rule.last_place(totals, worst)));
}

}  // namespace numoracle::oracle::rules
