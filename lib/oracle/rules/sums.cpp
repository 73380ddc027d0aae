// Sums, running sums and variances along rows.
#include "oracle/rules/sums.hpp"

#include <algorithm>
#include <bit>

#include "oracle/form.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

// The value of the lowest bit that is set in a known term. Zero is a multiple of anything.
double quantum_of(double lo, double hi) {
  constexpr int sign_and_exponent_bits = 12;
  const double size = std::abs(lo);
  const auto bits = std::bit_cast<std::uint64_t>(size);
  const double without_it = std::bit_cast<double>(bits & (bits - 1));
  const double lowest = bits << sign_and_exponent_bits == 0 ? size : size - without_it;
  const double known = size == 0 ? infinity : lowest;
  return lo == hi ? known : 0;
}

NUMORACLE_VECTORISED [[gnu::flatten]] Totals add_up(const double* lo, const double* hi,
                                                    std::size_t size) {
  double low = 0;
  double high = 0;
  double positive = 0;
  double negative = 0;
  double magnitudes = 0;
  double nonzero = 0;
  double quantum = infinity;
#pragma omp simd reduction(+ : low, high, positive, negative, magnitudes, nonzero) \
    reduction(min : quantum)
  for (std::size_t i = 0; i < size; ++i) {
    const double reach = larger(-lo[i], hi[i]);
    low += lo[i];
    high += hi[i];
    positive += larger(hi[i], 0);
    negative += larger(-lo[i], 0);
    magnitudes += reach;
    nonzero += reach > 0 ? 1.0 : 0.0;
    quantum = smaller(quantum, quantum_of(lo[i], hi[i]));
  }
  return {{low, high}, positive, negative, magnitudes, nonzero, quantum};
}

struct Moments {
  double deviations = 0;  // Σ(middle - mean)²
  double radii = 0;       // Σ radius²
  double magnitudes = 0;  // Σ|x|²
};

NUMORACLE_VECTORISED [[gnu::flatten]] Moments add_squares(const double* lo, const double* hi,
                                                          std::size_t size, double mean) {
  double deviations = 0;
  double radii = 0;
  double magnitudes = 0;
#pragma omp simd reduction(+ : deviations, radii, magnitudes)
  for (std::size_t i = 0; i < size; ++i) {
    const double deviation = 0.5 * (lo[i] + hi[i]) - mean;
    const double half_width = 0.5 * (hi[i] - lo[i]);
    const double reach = larger(-lo[i], hi[i]);
    deviations += deviation * deviation;
    radii += half_width * half_width;
    magnitudes += reach * reach;
  }
  return {deviations, radii, magnitudes};
}

NUMORACLE_VECTORISED double plain_sum(const double* values, std::size_t size) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (std::size_t i = 0; i < size; ++i) {
    total += values[i];
  }
  return total;
}

// Multiples of a power of two add exactly, in any order, while they fit in the format's bits.
bool adds_exactly(const Arithmetic& accumulator, const Totals& totals) {
  const int bits = info(Format::f64).precision - accumulator.spare_bits;
  const double least =
      accumulator.unit == 0 ? 0 : std::max(accumulator.subnormal, accumulator.flush_below);
  return totals.quantum > 0 && totals.quantum >= least &&
         totals.largest_partial_sum() < std::ldexp(totals.quantum, bits);
}

// The oracle's own sum, and underflow in each of the kernel's additions.
double small_errors(const Arithmetic& accumulator, const Totals& totals) {
  return (totals.nonzero - 1) *
         (0x1p-52 * totals.magnitudes + accumulator.floor + accumulator.flush_below);
}

// Each term passes through at most `depth` roundings. Or, counted by additions: each of them
// rounds a partial sum, and no partial sum outgrows the terms of one sign. Adding zero is exact.
double worst_error(const Call& call, const Arithmetic& accumulator, const Totals& totals) {
  if (totals.nonzero <= 1 || accumulator.unit == 0 || adds_exactly(accumulator, totals)) {
    return 0;
  }
  const double by_terms =
      growth(accumulator.unit, depth_of(call, totals.nonzero)) * totals.magnitudes;
  const double by_additions =
      growth(accumulator.unit, totals.nonzero - 1) * totals.largest_partial_sum();
  return std::min(by_terms, by_additions) + small_errors(accumulator, totals);
}

// Azuma's inequality: errors of mean zero add up to at most λ·sqrt(Σ bound²).
//
// Terms that agree to within a last place of the sum may all round the same way, whether they are
// repeats or too small to register. Such a group of m counts as one error, m times as large. With
// a depth d, the partial sums add up to at most d·Σ|x|, which bounds their squares as well.
double likely_error(const Call& call, const Arithmetic& accumulator, const Value& terms,
                    const Totals& totals, double worst) {
  const double partial_sum = totals.largest_partial_sum() + worst;
  const double last_place = 2 * accumulator.unit * partial_sum;
  const Array groups =
      map_numbers([last_place](Interval x) { return std::rint(middle(x) / last_place); }, terms);
  const std::vector<std::uint32_t> counts = repeats(groups.span());
  double squares = 0;
  double largest_group = 1;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const double count = magnitude(terms[i]) > 0 ? counts[i] : 0;
    squares += count;
    largest_group = std::max(largest_group, count);
  }
  const double depth = depth_of(call, totals.nonzero);
  const double all_partial_sums = depth * totals.magnitudes * (1 + growth(accumulator.unit, depth));
  const double spread =
      std::sqrt(partial_sum * std::min(squares * partial_sum, largest_group * all_partial_sums));
  return call.steps.deviations * accumulator.unit * spread + small_errors(accumulator, totals);
}

// The steps of a mean or a variance may be taken in either format.
Arithmetic coarser_of(const Call& call, const Arithmetic& accumulator) {
  const Arithmetic& working = call.step.arithmetic;
  Arithmetic coarser = accumulator.unit > working.unit ? accumulator : working;
  coarser.floor = std::max(accumulator.floor, working.floor);
  return coarser;
}

// The error of a running or merged mean, as a share of mean|x|, beyond its additions. Each update
// subtracts, divides and multiplies. An update by 1/k of a difference weighs 1/k, so a chain of n
// weighs no more than the log2(n) levels of a tree.
double update_error(const Call& call, const Arithmetic& arithmetic, double count) {
  const double levels = std::min(depth_of(call, count), std::ceil(std::log2(count)));
  const double update = 3 * arithmetic.unit + reciprocal_error(arithmetic, call.profile());
  return growth(update, levels);
}

// How far n times a running mean may be from the sum.
struct RunningMean {
  double relative = 0;
  double absolute = 0;

  RunningMean(const Call& call, const Arithmetic& accumulator) {
    const auto count = static_cast<double>(call.step.row);
    const double depth = depth_of(call, count);
    const Arithmetic arithmetic = coarser_of(call, accumulator);
    relative = (1 + growth(accumulator.unit, depth)) * (1 + update_error(call, arithmetic, count)) -
               1 + count * 0x1p-52;
    absolute = count * 2 * depth * (arithmetic.floor + arithmetic.flush_below);
  }

  double error(const Totals& totals) const {
    return totals.nonzero > 0 ? relative * totals.magnitudes + absolute : 0;
  }
};

Interval with_error(const Call& call, const Arithmetic& accumulator, const Totals& totals,
                    double error) {
  if (!(totals.largest_partial_sum() + error <= accumulator.max)) {
    return call.lost(Loss::range);
  }
  Interval sum{totals.exact.lo - error, totals.exact.hi + error};
  // Terms of one sign keep it, and their error is a share of the sum itself, however wide that is.
  const double share = error / totals.magnitudes;
  const bool is_relative = !call.step.is_running && call.steps.deviations == 0 &&
                           totals.nonzero * accumulator.unit < 1 && error > 0;
  const double underflow = totals.nonzero * (accumulator.floor + accumulator.flush_below);
  const Interval scaled_sum = is_relative ? widened(totals.exact, share, underflow) : sum;
  if (totals.negative == 0) {
    sum.lo = std::max(scaled_sum.lo, 0.0);
  } else if (totals.positive == 0) {
    sum.hi = std::min(scaled_sum.hi, 0.0);
  }
  return accumulator.flushed(sum);
}

// The part of a sum that is not finite. An infinity stands only if the other terms cannot overflow
// against it.
class Extremes {
 public:
  void add(const Call& call, Interval term) {
    total_ = non_finite_sum(call, total_, term);
    others_ += is_finite(term) ? magnitude(term) : 0;
  }

  // Zero if every term was finite.
  Interval total(const Call& call, const Arithmetic& accumulator) const {
    const bool may_clash = std::isinf(total_.lo) && 2 * others_ > accumulator.max;
    return may_clash ? call.lost(Loss::range) : total_;
  }

 private:
  Interval total_;
  double others_ = 0;
};

Interval non_finite_total(const Call& call, const Arithmetic& accumulator, const Value& row) {
  Extremes extremes;
  for (std::size_t i = 0; !row.finite && i < row.size(); ++i) {
    extremes.add(call, row[i]);
  }
  return extremes.total(call, accumulator);
}

// The greatest difference between two elements.
double span_of(const Value& row) {
  return std::ranges::max(row.hi.span()) - std::ranges::min(row.lo.span());
}

// A running mean takes differences, and a merge may multiply one by a count. It makes NaN of an
// infinity, by subtracting it from itself.
Interval running_exception(const Call& call, const Arithmetic& accumulator, const Value& row,
                           const Totals& totals) {
  if (!is_finite(totals.exact)) {
    return call.lost(Loss::non_finite);
  }
  const double max = call.step.arithmetic.max;
  const bool in_range = static_cast<double>(row.size()) * totals.magnitudes <= accumulator.max &&
                        (totals.magnitudes <= max || span_of(row) <= max);
  return in_range ? Interval{} : call.lost(Loss::range);
}

// Calls use(row index, totals, error) for each row.
template <typename Use>
void for_each_sum(const Call& call, const Arithmetic& accumulator, Use use) {
  std::optional<RunningMean> running;
  if (call.step.is_running) {
    running.emplace(call, accumulator);
  }
  for (std::size_t i = 0; i < call.size; ++i) {
    const Value row = call.row(i);
    const Totals totals = totals_of(row);
    const bool is_regular = totals.magnitudes < infinity && is_finite(totals.exact);
    const double error = !is_regular ? infinity
                         : running   ? running->error(totals)
                                     : sum_error(call, accumulator, row, totals);
    use(i, totals, error);
  }
}

Value bound_sum(const Call& call) {
  const Arithmetic accumulator = accumulator_of(call);
  Value result = Value::unset(call.size);
  for_each_sum(call, accumulator, [&](std::size_t i, const Totals& totals, double error) {
    Interval extreme = non_finite_total(call, accumulator, call.row(i));
    if (call.step.is_running && !std::isnan(extreme.lo)) {
      extreme = running_exception(call, accumulator, call.row(i), totals);
    }
    if (is_finite(extreme) && call.step.late_divisor * totals.magnitudes > accumulator.max) {
      extreme = call.lost(Loss::range);
    }
    result.set(i, is_finite(extreme) ? with_error(call, accumulator, totals, error) : extreme);
  });
  return result;
}

Array row_sums(const Call& call, const Array& values) {
  Array sums(call.size);
  for (std::size_t i = 0; i < call.size; ++i) {
    sums[i] = plain_sum(values.data() + i * call.step.row, call.step.row);
  }
  return sums;
}

// An error that a whole row shares adds up with its signs, and so may cancel. Others add up by
// magnitude, except that noise concentrates.
Form linearise_sum(const Call& call, const Value& /*result*/) {
  Form terms = form_of(call.operands[0]);
  const Array noise = std::exchange(terms.noise, {});
  for (Term& term : terms.terms) {
    term.is_shared = term.is_shared && call.step.row > 0 && term.span % call.step.row == 0;
  }
  terms = shared_part(terms);
  Form form{row_sums(call, terms.centre), row_sums(call, terms.rest)};
  for (const Term& term : terms.terms) {
    form.terms.push_back(
        {term.source, term.span / call.step.row, true, row_sums(call, term.coefficient)});
  }
  if (!noise.empty()) {
    const Array squares = row_sums(call, map_numbers([](double x) { return x * x; }, noise));
    const auto concentrated = [deviations = call.steps.deviations](double worst, double square) {
      return smaller(worst, deviations * std::sqrt(square));
    };
    form.rest = sum_of(form.rest, map_numbers(concentrated, row_sums(call, noise), squares));
  }
  for_each_sum(call, accumulator_of(call), [&](std::size_t i, const Totals& totals, double error) {
    form.rest[i] += error + totals.nonzero * 0x1p-52 * totals.magnitudes;
  });
  return form;
}

// Each prefix is a sum of its own terms, in any order.
Value bound_cumsum(const Call& call) {
  const Arithmetic accumulator = accumulator_of(call);
  const Value& terms = call.operands[0];
  Value result = Value::unset(call.size);
  Totals totals;
  Extremes extremes;
  for (std::size_t i = 0; i < call.size; ++i) {
    if (i % call.step.row == 0) {
      totals = {};
      extremes = {};
    }
    const Interval x = terms[i];
    if (!terms.finite) {
      extremes.add(call, x);
    }
    const Interval extreme = extremes.total(call, accumulator);
    totals = {{totals.exact.lo + x.lo, totals.exact.hi + x.hi},
              totals.positive + larger(x.hi, 0),
              totals.negative + larger(-x.lo, 0),
              totals.magnitudes + magnitude(x),
              totals.nonzero + (magnitude(x) > 0 ? 1 : 0),
              smaller(totals.quantum, quantum_of(x.lo, x.hi))};
    result.set(i, is_finite(extreme) ? with_error(call, accumulator, totals,
                                                  worst_error(call, accumulator, totals))
                                     : extreme);
  }
  return result;
}

// Whether the working format holds the sum of squared deviations, and the square of a difference
// between any two elements. That is at most twice the sum, which nearly always settles it.
bool squares_in_range(const Call& call, const Value& row, double sum_of_squares) {
  const double max = call.step.arithmetic.max;
  return 2 * sum_of_squares <= max || (sum_of_squares <= max && span_of(row) <= std::sqrt(max));
}

// A standard deviation is the length of the vector of deviations. So by the triangle inequality it
// moves by no more than the errors of the elements, and of whichever means they were measured from.
// Two passes, Welford's updates and merging all add up such squares, none of them negative, so
// their roundings are a share of the result.
Value bound_variance(const Call& call) {
  const Arithmetic accumulator = accumulator_of(call);
  const Arithmetic arithmetic = coarser_of(call, accumulator);
  const auto count = static_cast<double>(call.step.row);
  const double depth = depth_of(call, count);
  const RunningMean mean(call, accumulator);
  const double division = reciprocal_error(arithmetic, call.profile()) + arithmetic.unit;
  // A term takes two differences, a square, and a weight of one product and one division. A merge
  // adds twice. The total takes one more division.
  const double relative = (1 + growth(accumulator.unit, 2 * depth)) *
                              (1 + growth(arithmetic.unit, 4)) * (1 + growth(division, 2)) -
                          1 + count * 0x1p-52;
  const double underflow = (depth + 2) * (arithmetic.floor + arithmetic.flush_below);

  Value result = Value::unset(call.size);
  for (std::size_t i = 0; i < call.size; ++i) {
    const Value row = call.row(i);
    if (const Interval extreme = non_finite_total(call, accumulator, row); !is_finite(extreme)) {
      result.set(i, is_uncertified(extreme) ? extreme : Interval{not_a_number, not_a_number});
      continue;
    }
    const Totals totals = totals_of(row);
    const Moments squares =
        add_squares(row.lo.data(), row.hi.data(), row.size(), middle(totals.exact) / count);
    const double deviation = std::sqrt(squares.deviations / count);
    const double mean_error = (mean.relative + division) * std::sqrt(squares.magnitudes / count) +
                              (totals.nonzero > 0 ? mean.absolute / count : 0);
    const double reach = std::sqrt(squares.radii / count) + mean_error;
    const Interval spread{std::max(deviation - reach, 0.0), deviation + reach};
    const Interval variance =
        widened({spread.lo * spread.lo, spread.hi * spread.hi}, relative, underflow);
    // A merge may multiply a squared difference by both counts before it divides by their sum.
    const double largest = std::max(count * count * variance.hi, totals.largest_partial_sum());
    const bool in_range =
        largest <= accumulator.max && squares_in_range(call, row, count * variance.hi);
    result.set(i, in_range ? arithmetic.flushed(variance) : call.lost(Loss::range));
  }
  return result;
}

}  // namespace

Totals totals_of(const Value& terms) {
  return add_up(terms.lo.data(), terms.hi.data(), terms.size());
}

Arithmetic accumulator_of(const Call& call) {
  return call.step.arithmetic.is_ideal
             ? call.step.arithmetic
             : arithmetic_of(call.node().accumulation().format, call.node().math, call.profile());
}

double depth_of(const Call& call, double count) {
  const std::optional<std::int64_t> depth = call.node().accumulation().depth;
  return std::max(0.0, depth ? std::min(count - 1, static_cast<double>(*depth)) : count - 1);
}

double sum_error(const Call& call, const Arithmetic& accumulator, const Value& terms,
                 const Totals& totals) {
  const double worst = worst_error(call, accumulator, totals);
  if (worst == 0 || call.steps.deviations == 0) {
    return worst;
  }
  return smaller(likely_error(call, accumulator, terms, totals, worst), worst);
}

const Rule sum{.bound = bound_sum,
               .linearise = linearise_sum,
               .flow = Flow::summed,
               .accumulates = true,
               .concentrates = true};
const Rule cumsum{.bound = bound_cumsum, .accumulates = true};
const Rule variance{.bound = bound_variance, .accumulates = true};

}  // namespace numoracle::oracle::rules
