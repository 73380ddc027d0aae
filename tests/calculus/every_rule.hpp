// Applies every rule of the calculus to one short row. Both the host's compiler and NVRTC read
// this.
#pragma once

#include "calculus/casts.hpp"
#include "calculus/elementwise.hpp"
#include "calculus/functions.hpp"
#include "calculus/matmul.hpp"
#include "calculus/moments.hpp"
#include "calculus/products.hpp"
#include "calculus/softmax.hpp"

namespace numoracle::calculus::test {

inline constexpr int row_length = 4;
inline constexpr int most_results = 64;
inline constexpr Origin origin{7};

// These are the numbers that the host takes from a reference and a profile.
struct Constants {
  Arithmetic f32;
  FunctionBound library;
  FunctionBound exponential;
  RoundingGrid bf16;
  RoundingGrid tf32;
};

struct Row {
  Interval x[row_length];
};

struct Results {
  Interval values[most_results];
  int count = 0;

  void add(Interval value) { values[count++] = value; }
};

// These rules use only operations that IEEE 754 defines, so every compiler gives the same bits.
inline void apply_exact_rules(const Constants& c, const Row& row, Results& out) {
  const Interval a = row.x[0];
  const Interval b = row.x[1];
  const auto element = [&](long long i) { return row.x[i]; };
  out.add(bound_of(AdditionRule<false>{c.f32}, origin, a, b));
  out.add(bound_of(AdditionRule<true>{c.f32}, origin, a, b));
  out.add(bound_of(NegateRule{}, origin, a));
  out.add(bound_of(AbsRule{}, origin, a));
  out.add(bound_of(FloorRule{}, origin, a));
  out.add(bound_of(MinimumRule{}, origin, a, b));
  out.add(bound_of(MaximumRule{}, origin, a, b));
  out.add(bound_of(LessRule{}, origin, a, b));
  out.add(bound_of(LessEqualRule{}, origin, a, b));
  out.add(bound_of(EqualRule{}, origin, a, b));
  out.add(bound_of(NonzeroRule{}, origin, a));
  const Interval condition = bound_of(NotRule{}, origin, bound_of(LessRule{}, origin, a, b));
  out.add(bound_of(WhereRule{}, origin, condition, row.x[2], row.x[3]));
  out.add(looked_up(origin, element, row_length, b));
  out.add(bound_of(ReciprocalRule{c.f32, c.library.relative}, origin, a));
  out.add(bound_of(NarrowRule{c.f32}, origin, a));
  out.add(bound_of(Tf32Rule{c.f32, c.tf32}, origin, a));
  out.add(bound_of(CastRule{c.bf16, c.bf16, true}, origin, a));
  out.add(bound_of(AllowRule{c.f32, 0x1p-8}, origin, a));
  out.add(bound_of(ApproximateRule{c.f32, 1e-4}, origin, a));
  out.add(given_stored(a, PreimageRule{c.bf16}(c.bf16(a.hi)), c.f32.flush_below));

  const ProductRule product(c.f32, 3, 2, 0);
  const Interval partials = partial_products(partial_products(partial_products({1, 1}, a), b), b);
  const auto factor = [&](int i) { return i == 0 ? a : b; };
  out.add(product.mended(origin, product(exact_product(a, exact_square(b)), partials), factor));

  const SumRule sum{.accumulator = c.f32, .deviations = 7};
  RowTotals totals;
  RowExtremes extremes;
  for (const Interval x : row.x) {
    totals = totals.merged(RowTotals::of(x));
    extremes = extremes.merged(origin, RowExtremes::of(x));
  }
  const Interval extreme = extremes.result(origin, c.f32);
  const double worst = sum.worst_error(totals);
  out.add(sum(origin, totals, extreme, worst));
  out.add(sum(origin, totals, extreme, sum.likely_error(totals, worst, {row_length, 1})));

  RowSquares squares;
  for (const Interval x : row.x) {
    squares = squares.merged(RowSquares::of(x, middle(totals.exact) / row_length));
  }
  const RunningMeanRule mean(sum, c.f32, c.library.relative, row_length, false);
  const auto span = [&] { return totals.magnitudes; };
  out.add(sum(origin, totals, mean.exception(origin, totals, extreme, span),
              mean.error(totals, squares), true));
  out.add(VarianceRule(mean)(origin, totals, squares, extreme, span));

  // This is the product of the row with a column of ones.
  const DotProduct dot{c.f32, sum, row_length};
  const auto one = [] { return 1.0; };
  const MatmulRule matmul(dot, dot.on_scalar_units().or_else(dot.on_tensor_core(8, 24, 24)),
                          dot.limit(span, one));
  const Interval computed =
      matmul(middle(totals.exact), totals.magnitudes, totals.magnitudes, radius(totals.exact), {});
  out.add(MatmulRule::mended(origin, computed, extreme));
  const double quantum = operand_quantum(row.x[0], c.f32.normal);
  out.add({quantum, ExactDot(c.f32, c.f32).holds(1, 3, 0, quantum) ? 1.0 : 0.0});
}

template <MathFunction (*... define)()>
void apply_functions(const Constants& c, Interval x, Results& out) {
  (out.add(bound_of(FunctionRule{c.f32, define(), c.library}, origin, x)), ...);
}

// These rules call f64 library functions, whose last bits differ between the host and a GPU.
inline void apply_library_rules(const Constants& c, const Row& row, Results& out) {
  const Interval a = row.x[0];
  apply_functions<exp_function, exp2_function, expm1_function, log_function, log2_function,
                  log1p_function, sqrt_function, rsqrt_function, tanh_function, erf_function,
                  sin_function, cos_function, sigmoid_function, softplus_function>(c, a, out);
  const auto tangent =
      FunctionRule{c.f32, tanh_function(), c.library}.tangent(a, middle(a), 0, {1, 1});
  out.add({tangent.slope, tangent.rest});
  out.add(bound_of(PowerRule{c.f32, true, c.library, c.library, c.library}, origin, a, row.x[1]));

  const ExponentialSumRule sums(c.f32, {c.f32}, c.exponential, row_length, false, false);
  Interval missing;
  Interval top{-infinity, -infinity};
  for (const Interval x : row.x) {
    missing = first_without_ends(missing, x);
    top = maximum_of(top, x);
  }
  if (const Interval exception = sums.exception(origin, missing, top); !is_finite(exception)) {
    return out.add(exception);
  }
  RowTotals terms;
  for (const Interval x : row.x) {
    terms = terms.merged(RowTotals::of(sums.term(x, top)));
  }
  Interval drifts;
  for (const Interval x : row.x) {
    const Interval drift = sums.drift(x, sums.term(x, top), top, terms.exact.hi);
    drifts = {drifts.lo + drift.lo, drifts.hi + drift.hi};
  }
  const ExponentialTotal total = sums.total(top, terms, sums.sum.worst_error(terms), drifts);
  const SoftmaxRule softmax(sums, total, c.library.relative);
  out.add(softmax(a, sums.term(a, top)));
  out.add(softmax.correlated(a, sums.term(a, top)));
  out.add(LogsumexpRule(sums, c.library, c.library)(origin, total));
  out.add(sums.counted(row_length, c.library.relative).factor);
}

}  // namespace numoracle::calculus::test
