// The errors of the operations that add up, or multiply, the elements of a line.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "noise/accumulation.hpp"
#include "noise/constants.hpp"

namespace numoracle::noise {
namespace {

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
void set_scan_errors(const Adder& adder, const Line& line, const ResultErrors& errors,
                     Places place) {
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
      const Places sources(lines, i, lines.length);
      const Places place(lines, i, kept);
      for (std::int64_t k = 0; k < lines.length; ++k) {
        line[k] = operand.data()[sources(k)];
        spreads[k] = spread.data()[sources(k)];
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

Disturbances scatter_errors(const NodeSite& site) {
  const Array& indices = site.operands[1].exact;
  const Array doubts = site.operands[1].spread();
  const evaluate::Lines lines(site.exact.shape(), site.node.axis());
  const std::int64_t count = indices.shape()[site.node.axis()];
  const std::optional<Adder> adder =
      site.node.rounds() ? std::optional(adder_of(site)) : std::nullopt;
  const ResultErrors errors(site.exact.shape());
  std::vector<Line> terms(lines.length);
  for (std::int64_t line = 0; line < lines.outer * lines.inner; ++line) {
    const Places places(lines, line, lines.length);
    const Places sources(lines, line, count);
    for (std::int64_t k = 0; k < lines.length; ++k) {
      terms[k].assign(1, site.operands[0].exact.data()[places(k)]);
    }
    bool is_known = true;
    for (std::int64_t k = 0; k < count && is_known; ++k) {
      const double index = indices.data()[sources(k)];
      is_known =
          doubts.data()[sources(k)] == 0 && index >= 0 && index < static_cast<double>(lines.length);
      if (is_known) {
        terms[static_cast<std::size_t>(index)].push_back(site.operands[2].exact.data()[sources(k)]);
      }
    }
    for (std::int64_t k = 0; k < lines.length; ++k) {
      const bool is_raced = !site.node.traits().accumulates && terms[k].size() > 2;
      const bool is_zero = terms[k].size() == 1 && terms[k][0] == 0;
      SumError error = adder && !is_zero ? sum_error(terms[k], *adder) : SumError{};
      error.noise = is_known && !is_raced ? error.noise : unknown;
      errors.set(places(k), error, 1);
    }
  }
  return errors.disturbances(site);
}

// Where factors repeat or lie near 1 their roundings may all go one way, so they count as a bias.
// The test abstains if the small factors or the large ones, taken first, could leave the range.
Disturbances line_product_errors(const NodeSite& site) {
  if (!site.node.rounds()) {
    return {};
  }
  const oracle::DeclaredArithmetic arithmetic = site.arithmetic();
  const Array& factors = site.operands[0].exact;
  const Array spread = site.operands[0].spread();
  const evaluate::Lines lines(factors.shape(), site.node.axis());
  const std::int64_t kept = site.exact.shape()[site.node.axis()];
  const Array noise(site.exact.shape());
  const Array gain(site.exact.shape());
  for (std::int64_t line = 0; line < lines.outer * lines.inner; ++line) {
    const Places sources(lines, line, lines.length);
    const Places places(lines, line, kept);
    double small = 1;
    double large = 1;
    double slips = 0;
    for (std::int64_t k = 0; k < lines.length; ++k) {
      const double size = std::abs(factors.data()[sources(k)]);
      (size < 1 ? small : large) *= size;
      slips = std::hypot(slips, spread.data()[sources(k)] / size);
      const auto roundings = static_cast<double>(k);
      const bool is_linear = small > 2 * arithmetic.normal && 2 * large < arithmetic.max &&
                             roundings * arithmetic.unit + reach_in_spreads * slips < 1;
      const std::int64_t i = places(std::min(k, kept - 1));
      const double each = arithmetic.unit * site.exact.data()[i];
      noise.data()[i] =
          is_linear ? rounding_share * std::sqrt(roundings) * std::abs(each) : unknown;
      gain.data()[i] = roundings * each;
    }
  }
  return {noise_of(noise, site.exact), bias_of(gain, site.bias_kind(0))};
}

}  // namespace numoracle::noise
