// The errors of the operations that add up exponentials.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "noise/accumulation.hpp"
#include "noise/constants.hpp"

namespace numoracle::noise {
namespace {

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
      add_contraction(line, weights, steps, site.liberties.is_running);
    }
    error_.noise = is_linear && drift_ < 0.1 ? error_.noise : unknown;
  }

  const SumError& error() const { return error_; }
  double peak() const { return peak_; }

  // Bounds the relative error of one term.
  double term_error(double x) const { return shift_of(x) + drift_; }

  // This is a further relative error, in which the terms of one line differ.
  double unevenness() const { return unevenness_; }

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
  // leans its own way, unless it has the same maximum as another. Where the weights go on into a
  // sum the early ones drift further than the late ones, which no division undoes.
  void add_contraction(const Line& line, const Line& weights, double steps, bool feeds_a_sum) {
    const std::size_t count =
        std::clamp<std::size_t>(line.size() / rescaling_steps, 1, rescaling_lanes);
    std::map<double, double> by_maximum;
    for (std::size_t lane = 0; lane < count; ++lane) {
      double highest = 0;
      double total = 0;
      for (std::size_t i = lane; i < weights.size(); i += count) {
        highest = std::max(highest, weights[i]);
        total += weights[i];
      }
      by_maximum[highest] += total;
    }
    double squares = 0;
    for (const auto& [highest, total] : by_maximum) {
      squares += total * total;
    }
    const double each =
        std::min(steps, static_cast<double>(line.size()) / static_cast<double>(count));
    // A weight drifts for as long as its lane goes on, whichever end that starts from.
    double middle = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      middle += weights[i] * static_cast<double>(i);
    }
    middle /= error_.total * static_cast<double>(weights.size());
    const double repeats = each * std::max(middle, 1 - middle);
    const double lean =
        std::min(bias_share * unit_ * std::abs(peak_) * repeats, most_rescaling_drift);
    error_.noise = std::hypot(error_.noise, rounding_share * lean * std::sqrt(squares));
    unevenness_ = feeds_a_sum ? lean : 0;
  }

  double unit_;
  calculus::FunctionBound bound_;
  double peak_;
  double drift_ = 0;
  double unevenness_ = 0;
  SumError error_;
};

}  // namespace

void set_logit_errors(const NodeSite& site, const Adder& adder, const Line& line,
                      const Line& spreads, const ResultErrors& errors, Places place) {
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
    // The second pass may see a logit rounded where the first did not.
    const double reread = own_share * site.liberties.reread_unit * finite_size(line[k]);
    if (gives_weights) {
      const double own = value * (sum.term_error(line[k]) + sum.unevenness() + reread + division);
      const double lost = std::isinf(line[k]) ? 0 : floor;
      errors.set(place(k), error, value / error.total, rounding_share * own + lost);
      errors.bias.data()[place(k)] += value < working.normal ? lost : 0;
    } else {
      const double own = std::isinf(value) ? 0 : 2 * working.unit * std::abs(value);
      errors.set(
          place(k), error, 1 / error.total,
          rounding_share * (own + logarithm + (site.node.op == ir::Op::log_softmax ? reread : 0)));
    }
  }
}

}  // namespace numoracle::noise
