// The rules for a variance, and for a mean that is kept running beside one.
#pragma once

#include "calculus/sums.hpp"

namespace numoracle::calculus {

// The squares of a row, some of them measured from its mean.
struct RowSquares {
  double deviations = 0;  // This is Σ(middle - mean)².
  double radii = 0;       // This is Σ radius².
  double magnitudes = 0;  // This is Σ|x|².

  static RowSquares of(Interval x, double mean) {
    const double deviation = 0.5 * (x.lo + x.hi) - mean;
    const double half_width = 0.5 * (x.hi - x.lo);
    return {deviation * deviation, half_width * half_width, magnitude(x) * magnitude(x)};
  }

  RowSquares merged(const RowSquares& more) const {
    return {deviations + more.deviations, radii + more.radii, magnitudes + more.magnitudes};
  }
};

// Bounds how far n times a running or merged mean may be from the sum.
//
// Beyond its addition, each update subtracts, divides and multiplies. An update by 1/k of a
// difference weighs 1/k, so a chain of n weighs no more than the log2(n) levels of a tree.
struct RunningMeanRule {
  SumRule sum;
  Arithmetic coarser;  // The steps of an update may be taken in either format.
  double working_max;
  double count;
  double division;  // The library's division errs by this share of its result.
  double relative;
  double absolute;

  // `division_error` is that of whichever of the two formats is the coarser.
  RunningMeanRule(const SumRule& adding, const Arithmetic& working, double division_error,
                  double length)
      : sum(adding),
        coarser(adding.accumulator.unit > working.unit ? adding.accumulator : working),
        working_max(working.max),
        count(length),
        division(division_error) {
    coarser.floor = larger(sum.accumulator.floor, working.floor);
    const double depth = sum.depth(count);
    const double levels = smaller(ceil(log2(count)), depth);
    const double updates = growth(3 * coarser.unit + division, levels);
    relative = (1 + growth(sum.accumulator.unit, depth)) * (1 + updates) - 1 + count * 0x1p-52;
    absolute = count * 2 * depth * (coarser.floor + coarser.flush_below);
  }

  double error(const RowTotals& totals) const {
    return totals.nonzero > 0 ? relative * totals.magnitudes + absolute : 0;
  }

  // A running mean takes differences, and a merge may multiply one by a count. It makes NaN of an
  // infinity, by subtracting it from itself. `extreme` is what RowExtremes::result gives, and
  // span() is the greatest difference between two elements, which is rarely needed.
  template <typename Span>
  Interval exception(Origin origin, const RowTotals& totals, Interval extreme, Span span) const {
    if (!has_ends(extreme)) {
      return extreme;
    }
    if (!is_finite(totals.exact)) {
      return origin.lost(Loss::non_finite);
    }
    const bool in_range = count * totals.magnitudes <= sum.accumulator.max &&
                          (totals.magnitudes <= working_max || span() <= working_max);
    return in_range ? Interval{} : origin.lost(Loss::range);
  }
};

// A standard deviation is the length of the vector of deviations. So by the triangle inequality it
// moves by no more than the errors of the elements, and of whichever means they were measured from.
// Two passes, Welford's updates and merging all add up such squares, none of them negative, so
// their roundings are a share of the result.
struct VarianceRule {
  RunningMeanRule mean;
  double division;
  double relative;
  double underflow;

  // A term takes two differences, a square, and a weight of one product and one division. A merge
  // adds twice. The total takes one more division.
  explicit VarianceRule(const RunningMeanRule& running)
      : mean(running), division(running.division + running.coarser.unit) {
    const double depth = mean.sum.depth(mean.count);
    relative = (1 + growth(mean.sum.accumulator.unit, 2 * depth)) *
                   (1 + growth(mean.coarser.unit, 4)) * (1 + growth(division, 2)) -
               1 + mean.count * 0x1p-52;
    underflow = (depth + 2) * (mean.coarser.floor + mean.coarser.flush_below);
  }

  // `extreme` and span() are as for RunningMeanRule::exception.
  template <typename Span>
  Interval operator()(Origin origin, const RowTotals& totals, const RowSquares& squares,
                      Interval extreme, Span span) const {
    if (!is_finite(extreme)) {
      return is_uncertified(extreme) ? extreme : Interval{not_a_number, not_a_number};
    }
    const double count = mean.count;
    const double deviation = sqrt(squares.deviations / count);
    const double mean_error = (mean.relative + division) * sqrt(squares.magnitudes / count) +
                              (totals.nonzero > 0 ? mean.absolute / count : 0);
    const double reach = sqrt(squares.radii / count) + mean_error;
    const Interval spread{larger(0, deviation - reach), deviation + reach};
    const Interval variance =
        widened({spread.lo * spread.lo, spread.hi * spread.hi}, relative, underflow);
    // A merge may multiply a squared difference by both counts before it divides by their sum.
    const double largest = larger(totals.largest_partial_sum(), count * count * variance.hi);
    // The working format must hold the sum of the squared deviations, and the square of a
    // difference between two elements, which is at most twice that.
    const double all = count * variance.hi;
    const double max = mean.working_max;
    const bool in_range = largest <= mean.sum.accumulator.max &&
                          (2 * all <= max || (all <= max && span() <= sqrt(max)));
    return in_range ? mean.coarser.flushed(variance) : origin.lost(Loss::range);
  }
};

}  // namespace numoracle::calculus
