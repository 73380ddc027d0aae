// The errors of the operations that add up many terms.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "noise/constants.hpp"
#include "noise/site.hpp"
#include "noise/sums.hpp"

namespace numoracle::noise {
namespace {

using Line = std::vector<double>;

// An online softmax is taken to rescale with a contracted exponent in at least this many lanes.
constexpr std::size_t rescaling_lanes = 32;

Adder adder_of(const NodeSite& site) {
  Adder adder{site.arithmetic(),
              oracle::arithmetic_of(site.node.accumulation().format, site.node.math, site.profile)};
  if (site.liberties.unit_format != Format::f64) {
    for (const oracle::TensorCore& core :
         site.profile.tensor_cores.at(site.liberties.unit_format)) {
      const oracle::TensorCore worst = adder.core.value_or(core);
      adder.core = {std::min(worst.block, core.block),
                    std::min(worst.fraction_bits, core.fraction_bits),
                    std::min(worst.result_bits, core.result_bits)};
    }
  }
  return adder;
}

// These are the errors of each element of a result.
struct ResultErrors {
  Array shared;  // This noise comes from a sum, and elements that read the same sum share it.
  Array sums;    // This has the value of that sum.
  Array own;
  Array bias;

  explicit ResultErrors(const Shape& shape) : shared(shape), sums(shape), own(shape), bias(shape) {}

  void set(std::int64_t i, const SumError& error, double factor, double own_noise = 0) const {
    shared.data()[i] = error.noise * factor;
    sums.data()[i] = error.total;
    own.data()[i] = own_noise;
    bias.data()[i] = std::copysign(error.bias, error.total) * factor;
  }

  Disturbances disturbances(const NodeSite& site) const {
    return {noise_of(shared, sums, Format::f32), bias_of(bias, site.bias_kind(0)),
            noise_of(own, site.exact, Format::f32)};
  }
};

SumError checked_sum(const NodeSite& site, const Adder& adder, const Line& terms,
                     double aligned = 0) {
  SumError error = sum_error(terms, adder, aligned);
  if (error.sizes * site.liberties.late_divisor > adder.accumulator.max) {
    error.noise = unknown;
  }
  return error;
}

// Gives the error of a line's total, where the mean is that total divided by the length.
SumError mean_error(const NodeSite& site, const Adder& adder, const Line& line, bool is_running) {
  SumError error = sum_error(line, adder);
  const auto count = static_cast<double>(line.size());
  const double unit = std::max(adder.working.unit, adder.accumulator.unit);
  error.bias += (reciprocal_error(adder.working, site.profile) + unit) * std::abs(error.total) +
                count * (adder.working.floor + adder.working.flush_below);
  if (is_running) {
    // Merging a large group into one element rounds at the size of that element.
    const auto [least, most] = std::ranges::minmax(line);
    const double merging = rounding_share * unit * std::max(-least, most) * count;
    const double drift = running_mean_error(line, error.total / count, adder) * count;
    error.bias = std::max(error.bias, drift - 3 * error.noise);
    // The kth update divides by k, and the division may lean one way.
    error.bias += reciprocal_error(adder.working, site.profile) * std::log(count) * error.sizes;
    error.noise = site.node.as<ir::Fold>().lopsided ? unknown : std::hypot(error.noise, merging);
  }
  return error;
}

// An error in a running mean reaches the variance as far as the values so far lean to one side.
SumError variance_error(const NodeSite& site, const Adder& adder, Line& line, const Line& spreads) {
  const auto count = static_cast<double>(line.size());
  const SumError mean = mean_error(site, adder, line, true);
  const double slip = (mean.noise + bias_share * mean.bias) / count;
  std::ranges::for_each(line, [&](double& x) { x -= mean.total / count; });
  const double lean = sum_error(line, adder).partial;
  std::ranges::for_each(line, [](double& x) { x *= x; });
  SumError error = mean_error(site, adder, line, false);
  // Errors in the values add their squares, which matter where the values hardly differ.
  const double squares = std::inner_product(spreads.begin(), spreads.end(), spreads.begin(), 0.0);
  // A merge squares the distance between two means, and multiplies that by a count.
  const bool overflows =
      4 * count * error.total > std::min(adder.working.max, adder.accumulator.max);
  error.noise =
      overflows ? unknown : std::hypot(error.noise, 6 * slip * lean, reach_in_spreads * squares);
  error.bias += reach_in_spreads * slip * slip * count + 4 * adder.working.unit * error.total;
  return error;
}

// A prefix takes the errors of a longer one, so that the whole line costs only a few passes.
template <typename Place>
void set_scan_errors(const Adder& adder, const Line& line, const ResultErrors& errors,
                     Place place) {
  SumError worst;
  for (std::size_t done = 0; done < line.size();) {
    const std::size_t length = std::min(line.size(), done + done / 4 + 1);
    const SumError error = sum_error({line.data(), length}, adder);
    worst.noise = std::max(error.noise, worst.noise);
    worst.bias = std::max(error.bias, worst.bias);
    worst.total = std::abs(error.total);
    for (; done < length; ++done) {
      errors.set(place(done), worst, 1, worst.noise);
    }
  }
}

// This is the sum of e^(x - peak) over a line, as a two-pass or an online kernel computes it.
class ExponentialSum {
 public:
  ExponentialSum(const NodeSite& site, const Adder& adder, const Line& line, const Line& spreads)
      : unit_(adder.working.unit),
        bound_(exponential_bound(adder.working, site.profile)),
        peak_(std::ranges::max(line)) {
    Line weights(line.size());
    double slips = 0;
    bool is_linear = true;
    for (std::size_t i = 0; i < line.size(); ++i) {
      weights[i] = std::exp(line[i] - peak_);
      slips += weights[i] * shift_of(line[i]);
      const double reach = reach_in_spreads * (spreads[i] + rounding_share * shift_of(line[i]));
      is_linear = is_linear && (reach <= 2 || line[i] + reach < peak_ - negligible);
    }
    error_ = sum_error(weights, adder);
    const double rescale = shift_of(peak_) + unit_;
    error_.bias +=
        slips + rescale * std::max(rescales(line, weights, false), rescales(line, weights, true));
    const auto length = static_cast<std::int64_t>(line.size());
    const auto steps =
        static_cast<double>(std::min(site.node.accumulation().depth.value_or(length), length));
    if (site.node.as<ir::Fold>().contracted) {
      drift_ = steps * unit_ * std::abs(peak_);
      error_.bias += drift_ * error_.total;
    } else {
      error_.noise = std::hypot(error_.noise, contraction_noise(weights, steps));
    }
    error_.noise = is_linear && drift_ < 0.1 ? error_.noise : unknown;
  }

  const SumError& error() const { return error_; }
  double peak() const { return peak_; }

  // Bounds the relative error of one term.
  double term_error(double x) const { return shift_of(x) + drift_; }

 private:
  static constexpr double negligible = 110;  // A term this far below the peak is zero in f32.

  // Folding log2(e) into an FMA rounds the product with the peak and not the one with x.
  double shift_of(double x) const {
    const double gap = std::min(peak_ - x, negligible);
    return bound_.shift_at(gap) + unit_ * (gap + std::abs(peak_));
  }

  // Adds up the totals that a chain rescales because its maximum rises.
  static double rescales(const Line& line, const Line& weights, bool is_backwards) {
    double highest = -std::numeric_limits<double>::infinity();
    double so_far = 0;
    double rescaled = 0;
    for (std::size_t step = 0; step < line.size(); ++step) {
      const std::size_t i = is_backwards ? line.size() - 1 - step : step;
      rescaled += line[i] > highest ? so_far : 0;
      highest = std::max(highest, line[i]);
      so_far += weights[i];
    }
    return rescaled;
  }

  // If a compiler contracts a rescale, the factor is not quite 1 where the maximum stays. Each lane
  // has a maximum of its own, and so leans its own way. This is a bound more than a deviation.
  double contraction_noise(const Line& weights, double steps) const {
    std::array<double, rescaling_lanes> lanes{};
    for (std::size_t i = 0; i < weights.size(); ++i) {
      lanes[i % lanes.size()] += weights[i];
    }
    const double each = std::min(steps, static_cast<double>(weights.size()) / rescaling_lanes) / 2;
    return bias_share * rounding_share * unit_ * std::abs(peak_) * each *
           std::sqrt(std::inner_product(lanes.begin(), lanes.end(), lanes.begin(), 0.0));
  }

  double unit_;
  calculus::FunctionBound bound_;
  double peak_;
  double drift_ = 0;
  SumError error_;
};

template <typename Place>
void set_logit_errors(const NodeSite& site, const Adder& adder, const Line& line,
                      const Line& spreads, const ResultErrors& errors, Place place) {
  const ExponentialSum sum(site, adder, line, spreads);
  SumError error = sum.error();
  const oracle::DeclaredArithmetic& working = adder.working;
  const double log_total = std::log(error.total);
  const double division = reciprocal_error(working, site.profile) + working.unit;
  const double floor = working.floor + working.flush_below + division * working.normal;
  const double logarithm = library_bound("log", working, site.profile).error_at(0, log_total) +
                           2 * working.unit * (log_total + std::abs(sum.peak()));
  const bool gives_weights = site.node.op == ir::Op::softmax;
  error.bias += error.total * (gives_weights ? division + sum.term_error(sum.peak()) : logarithm);
  for (std::int64_t k = 0; k < site.exact.shape()[site.node.axis()]; ++k) {
    const double value = site.exact.data()[place(k)];
    if (gives_weights) {
      const double own = value * (sum.term_error(line[k]) + division);
      const double lost = std::isinf(line[k]) ? 0 : floor;
      errors.set(place(k), error, value / error.total, rounding_share * own + lost);
      errors.bias.data()[place(k)] += value < working.normal ? lost : 0;
    } else {
      const double own = std::isinf(value) ? 0 : 2 * working.unit * std::abs(value);
      errors.set(place(k), error, 1 / error.total, rounding_share * (own + logarithm));
    }
  }
}

// Copies each column of a matrix into a row.
std::vector<double> matrix_lines(const double* matrix, std::int64_t depth, std::int64_t columns) {
  std::vector<double> lines(depth * columns);
  constexpr std::int64_t band = 16;
  for (std::int64_t first = 0; first < depth; first += band) {
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t k = first; k < std::min(first + band, depth); ++k) {
        lines[column * depth + k] = matrix[k * columns + column];
      }
    }
  }
  return lines;
}

// A tensor core aligns a product to the exponents of its factors, and a subnormal has the exponent
// of the smallest normal number.
struct Factors {
  double largest = 0;
  double lifted = 0;  // This is the smallest normal number if some factor is below it.

  Factors(const double* line, std::int64_t depth, Format unit) {
    const double normal = smallest_normal(unit);
    for (const double value : std::span(line, depth)) {
      largest = std::max(largest, std::abs(value));
      lifted = value != 0 && std::abs(value) < normal ? normal : lifted;
    }
  }

  double aligned_with(const Factors& other) const {
    return std::max(lifted * std::max(other.largest, other.lifted), other.lifted * largest);
  }
};

// Gives the place of an operand's matrix among its matrices, for one matrix of the result.
std::int64_t matrix_of(const Shape& operand, const Shape& result, std::int64_t matrix) {
  const Shape batch(result.begin(), result.end() - 2);
  const Shape strides = evaluate::broadcast_strides({operand.begin(), operand.end() - 2}, batch);
  const Shape index = unravel(matrix, batch);
  return std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
}

}  // namespace

Disturbances line_errors(const NodeSite& site) {
  const Adder adder = adder_of(site);
  const ir::OpTraits traits = site.node.traits();
  const Array& operand = site.operands[0].exact;
  const Array spread = site.operands[0].spread();
  const evaluate::Lines lines(operand.shape(), site.node.axis());
  const std::int64_t kept = site.exact.shape()[site.node.axis()];
  const ResultErrors errors(site.exact.shape());
  const auto do_lines = [&](std::int64_t first, std::int64_t last) {
    Line line(lines.length);
    Line spreads(lines.length);
    for (std::int64_t i = first; i < last; ++i) {
      const auto within = [&](std::int64_t length, std::int64_t k) {
        return (i / lines.inner * length + k) * lines.inner + i % lines.inner;
      };
      const auto place = [start = within(kept, 0), &lines](std::int64_t k) {
        return start + k * lines.inner;
      };
      for (std::int64_t k = 0, start = within(lines.length, 0); k < lines.length; ++k) {
        line[k] = operand.data()[start + k * lines.inner];
        spreads[k] = spread.data()[start + k * lines.inner];
      }
      const double share = 1 / static_cast<double>(lines.length);
      if (traits.takes_logits) {
        set_logit_errors(site, adder, line, spreads, errors, place);
      } else if (traits.category == ir::OpClass::scan) {
        set_scan_errors(adder, line, errors, place);
      } else if (site.node.op == ir::Op::sum) {
        errors.set(place(0), checked_sum(site, adder, line), 1);
      } else if (site.node.op == ir::Op::mean) {
        errors.set(place(0), mean_error(site, adder, line, site.liberties.is_running), share);
      } else if (site.node.op == ir::Op::var) {
        errors.set(place(0), variance_error(site, adder, line, spreads), share);
      } else {
        // The test abstains on whatever depends on a sum that it has no model of.
        for (std::int64_t k = 0; k < kept; ++k) {
          errors.set(place(k), {.noise = unknown}, 1);
        }
      }
    }
  };
  evaluate::in_parts(lines.outer * lines.inner, lines.length, do_lines);
  return errors.disturbances(site);
}

Disturbances contraction_errors(const NodeSite& site) {
  const Adder adder = adder_of(site);
  const Array& a = site.operands[0].exact;
  const Array& b = site.operands[1].exact;
  const Shape& shape = site.exact.shape();
  const bool has_init = site.operands.size() > 2;
  const Array init = has_init ? broadcast_to(site.operands[2].exact, shape) : Array();
  const std::int64_t rows = shape[shape.size() - 2];
  const std::int64_t columns = shape.back();
  const std::int64_t depth = a.shape().back();
  const ResultErrors errors(shape);
  for (std::int64_t matrix = 0; matrix < site.exact.size() / (rows * columns); ++matrix) {
    const double* left = a.data() + matrix_of(a.shape(), shape, matrix) * rows * depth;
    const Line right = matrix_lines(
        b.data() + matrix_of(b.shape(), shape, matrix) * depth * columns, depth, columns);
    std::vector<Factors> row_factors;
    row_factors.reserve(rows);
    for (std::int64_t row = 0; row < rows; ++row) {
      row_factors.emplace_back(left + row * depth, depth, site.liberties.unit_format);
    }
    evaluate::in_parts(columns, rows * depth, [&](std::int64_t first, std::int64_t last) {
      Line terms(depth + (has_init ? 1 : 0));
      for (std::int64_t column = first; column < last; ++column) {
        const double* line = &right[column * depth];
        const Factors factors(line, depth, site.liberties.unit_format);
        for (std::int64_t row = 0; row < rows; ++row) {
          const std::int64_t i = (matrix * rows + row) * columns + column;
          terms[0] = has_init ? init.data()[i] : 0;
          std::transform(line, line + depth, left + row * depth, terms.end() - depth,
                         std::multiplies());
          const double aligned = factors.aligned_with(row_factors[row]);
          errors.set(i, checked_sum(site, adder, terms, aligned), 1);
        }
      }
    });
  }
  return errors.disturbances(site);
}

}  // namespace numoracle::noise
