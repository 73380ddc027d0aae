// Finds the errors that the members alone would understate: at steps and kinks, and where errors
// cancel.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "evaluate/operations.hpp"
#include "noise/constants.hpp"
#include "noise/site.hpp"

namespace numoracle::noise {
namespace {

Array reach_of(const Cloud& cloud, const Shape& shape) {
  const Array spread = cloud.spread();
  const auto reach = [&](auto i) { return reach_in_spreads * spread.data()[i]; };
  return broadcast_to(tabulated(spread.shape(), reach), shape);
}

// A comparison is open if its operands are within reach of each other.
Array open_comparisons(const NodeSite& site) {
  const Shape& shape = site.exact.shape();
  const Array left = broadcast_to(site.operands.front().exact, shape);
  const Array right = broadcast_to(site.operands.back().exact, shape);
  const Array left_reach = reach_of(site.operands.front(), shape);
  const Array right_reach = reach_of(site.operands.back(), shape);
  return tabulated(shape, [&](auto i) {
    const double reach = left_reach.data()[i] + right_reach.data()[i];
    return reach == 0 || std::abs(left.data()[i] - right.data()[i]) > reach ? 0 : unknown;
  });
}

// A divisor that may be zero leaves the quotient open, even if the dividend is near zero too.
Array open_divisions(const NodeSite& site) {
  const Array divisor = broadcast_to(site.operands[1].exact, site.exact.shape());
  const Array reach = reach_of(site.operands[1], site.exact.shape());
  return tabulated(reach.shape(), [&](auto i) {
    return reach.data()[i] < std::abs(divisor.data()[i]) ? 0 : unknown;
  });
}

// Members follow the exact condition. Where that is in doubt a kernel may take the other branch,
// and may do so at all such elements together.
Disturbances open_branches(const NodeSite& site) {
  if (site.operands[0].is_exact()) {
    return {};
  }
  const Shape& shape = site.exact.shape();
  const Array condition = broadcast_to(site.operands[0].exact, shape);
  const Array doubts = reach_of(site.operands[0], shape);
  const auto of_other_branch = [&](auto part) {
    const Array if_true = broadcast_to(std::invoke(part, site.operands[1]), shape);
    const Array if_false = broadcast_to(std::invoke(part, site.operands[2]), shape);
    return tabulated(
        shape, [&](auto i) { return (condition.data()[i] != 0 ? if_false : if_true).data()[i]; });
  };
  const Array other = of_other_branch(&Cloud::exact);
  const Array spread = of_other_branch(&Cloud::spread);
  const Array jumps = tabulated(shape, [&](auto i) {
    const double jump = other.data()[i] - site.exact.data()[i];
    return doubts.data()[i] == 0 ? 0 : std::isfinite(jump) ? jump : unknown;
  });
  const Array sizes = tabulated(shape, [&](auto i) {
    return doubts.data()[i] == 0 ? 0 : std::abs(jumps.data()[i]) / 2 + spread.data()[i];
  });
  return {at_least(noise_of(sizes, site.exact)), bias_of(jumps, site.bias_kind(0))};
}

// In a sort, one element that is unknown could take any place of its line.
Array open_lines(const NodeSite& site) {
  const Array spread = site.operands[0].spread();
  const evaluate::Lines lines(spread.shape(), site.node.axis());
  const Array doubts(spread.shape());
  for (std::int64_t line = 0; line < lines.outer * lines.inner; ++line) {
    const Places places(lines, line, lines.length);
    bool is_known = true;
    for (std::int64_t k = 0; k < lines.length; ++k) {
      is_known = is_known && std::isfinite(spread.data()[places(k)]);
    }
    for (std::int64_t k = 0; k < lines.length; ++k) {
      doubts.data()[places(k)] = is_known ? 0 : unknown;
    }
  }
  return doubts;
}

Array with_operand_moved(const NodeSite& site, std::size_t place, const Array& spread,
                         double spreads) {
  Arrays operands(site.operands.size());
  std::ranges::transform(site.operands, operands.begin(), &Cloud::exact);
  const double* exact = site.operands[place].exact.data();
  operands[place] =
      tabulated(spread.shape(), [&](auto i) { return exact[i] + spreads * spread.data()[i]; });
  return evaluate::value_of(site.node, operands);
}

// These are the results when one operand is moved by its reach, in both directions.
struct Extremes {
  Array spread;  // This is the operand's.
  Array low;
  Array high;

  Extremes(const NodeSite& site, std::size_t place)
      : spread(site.operands[place].spread()),
        low(with_operand_moved(site, place, spread, -reach_in_spreads)),
        high(with_operand_moved(site, place, spread, reach_in_spreads)) {}
};

// A straight line would move the result by equal and opposite amounts, so what remains is the bend.
void add_curves(const NodeSite& site, const Extremes& moved, const Array& sizes) {
  // A function can hide that its operand is unknown, as x ** 0 does.
  const Array doubts = broadcast_to(moved.spread, sizes.shape());
  for (std::int64_t i = 0; i < sizes.size(); ++i) {
    const double value = site.exact.data()[i];
    const double low = moved.low.data()[i];
    const double high = moved.high.data()[i];
    if (std::isnan(doubts.data()[i])) {
      sizes.data()[i] = unknown;
    }
    if (low == value && high == value) {
      continue;
    }
    const double bend = std::abs(low + high - 2 * value);
    const double outer = std::max(std::abs(low), std::abs(high));
    const bool spans_pole = outer < 0.9 * std::abs(value);
    // An odd power near zero does not bend, but its reach is far more than its slope suggests.
    const double curve = outer > 4 * std::abs(value) ? std::max(bend, outer) : bend;
    sizes.data()[i] += spans_pole || !std::isfinite(bend) ? unknown : curve / reach_in_spreads;
  }
}

// Finds the spread whose reach covers the farthest move of a function with kinks or steps. A step
// is taken whole or not at all, so one that is within reach calls for half of itself.
void cover_corners(const NodeSite& site, const Extremes& moved, const Array& least) {
  const bool has_steps = site.node.op == ir::Op::floor || site.node.op == ir::Op::ceil;
  for (std::int64_t i = 0; i < least.size(); ++i) {
    const double value = site.exact.data()[i];
    const auto distance_to = [&](double end) { return end == value ? 0 : std::abs(end - value); };
    const double down = distance_to(moved.low.data()[i]);
    const double up = distance_to(moved.high.data()[i]);
    const double farthest = std::max(down, up);
    const double size = std::max(farthest / reach_in_spreads, has_steps && farthest > 0 ? 0.5 : 0);
    least.data()[i] = std::isfinite(down + up) ? std::max(least.data()[i], size) : unknown;
  }
}

// A product of two values that are both within reach of zero is not linear in their errors.
Disturbance product_of_errors(const NodeSite& site) {
  const Shape& shape = site.exact.shape();
  const Array left = reach_of(site.operands[0], shape);
  const Array right = broadcast_to(site.operands[1].spread(), shape);
  const auto product = [&](auto i) { return left.data()[i] * right.data()[i] / 4; };
  return at_least(noise_of(tabulated(shape, product), site.exact));
}

}  // namespace

Array open_ranks(const NodeSite& site) {
  const Array& values = site.operands[0].exact;
  const Array reach = reach_of(site.operands[0], values.shape());
  const evaluate::Lines lines(values.shape(), site.node.axis());
  const std::int64_t kept = site.exact.shape()[site.node.axis()];
  const Array doubts = filled(site.exact.shape(), unknown);
  if (kept > 1 && !site.node.as<ir::Ranking>().sorted) {
    return doubts;
  }
  std::vector<std::pair<double, double>> ranked(lines.length);  // These are values and reaches.
  std::vector<double> ceilings(lines.length + 1, -std::numeric_limits<double>::infinity());
  for (std::int64_t line = 0; line < lines.outer * lines.inner; ++line) {
    const Places places(lines, line, lines.length);
    bool is_known = true;
    for (std::int64_t k = 0; k < lines.length; ++k) {
      const std::int64_t i = places(k);
      ranked[k] = {values.data()[i], reach.data()[i]};
      is_known = is_known && !std::isnan(reach.data()[i]);
    }
    if (!is_known) {
      continue;
    }
    std::ranges::sort(ranked, std::greater());
    for (std::int64_t k = lines.length; k-- > 0;) {
      ceilings[k] = std::max(ceilings[k + 1], ranked[k].first + ranked[k].second);
    }
    const Places ranks(lines, line, kept);
    double floor = std::numeric_limits<double>::infinity();
    for (std::int64_t k = 0; k < kept; ++k) {
      const auto [value, within] = ranked[k];
      const bool is_alone = value + within < floor && value - within > ceilings[k + 1];
      doubts.data()[ranks(k)] = is_alone ? 0 : unknown;
      floor = std::min(floor, value - within);
    }
  }
  return doubts;
}

Disturbances copy_errors(const NodeSite& site) {
  const Shape& shape = site.exact.shape();
  const bool may_cancel = std::ranges::count(site.operands, false, &Cloud::is_exact) > 1;
  Disturbances errors;
  Arrays effects;
  for (std::size_t place = 0; place < site.operands.size(); ++place) {
    const Cloud& operand = site.operands[place];
    const bool is_broadcast = operand.exact.size() < site.exact.size();
    if (operand.is_exact() || !(is_broadcast || may_cancel)) {
      continue;
    }
    const Array moved = with_operand_moved(site, place, operand.spread(), 1);
    const Array& effect = effects.emplace_back(tabulated(
        shape, [&](auto i) { return finite_size(moved.data()[i] - site.exact.data()[i]); }));
    if (is_broadcast) {
      errors.push_back({tabulated(shape, [&](auto i) { return own_share * effect.data()[i]; })});
    }
  }
  if (may_cancel) {
    // What cancels is at most the second largest effect. All of it must stay, or else a few
    // normalisations in a row would wear away an error that a kernel still has.
    const auto second_largest = [&](auto i) {
      const auto [less, more] = std::minmax(effects[0].data()[i], effects[1].data()[i]);
      return effects.size() > 2 ? std::clamp(effects[2].data()[i], less, more) : less;
    };
    errors.push_back(at_least({tabulated(shape, second_largest)}));
  }
  return errors;
}

Disturbances nonlinear_errors(const NodeSite& site) {
  const ir::Op op = site.node.op;
  const ir::OpTraits traits = site.node.traits();
  if (std::ranges::all_of(site.operands, &Cloud::is_exact)) {
    return {};
  }
  if (op == ir::Op::is_nan) {
    const Array spread = site.operands[0].spread();
    return {{tabulated(spread.shape(),
                       [&](auto i) { return std::isfinite(spread.data()[i]) ? 0 : unknown; })}};
  }
  if (traits.yields == ir::Yields::truths) {
    return {{open_comparisons(site)}};
  }
  if (op == ir::Op::where) {
    return open_branches(site);
  }
  // Sums and products are linear in each operand.
  if (traits.rounds && traits.yields == ir::Yields::numbers) {
    const bool multiplies = op == ir::Op::multiply || op == ir::Op::fma;
    const bool both_err =
        multiplies && !site.operands[0].is_exact() && !site.operands[1].is_exact();
    return both_err ? Disturbances{product_of_errors(site)} : Disturbances{};
  }
  const Array sizes = filled(site.exact.shape(), 0);
  for (std::size_t place = 0; place < site.operands.size(); ++place) {
    if (!site.operands[place].is_exact()) {
      (traits.rounds ? add_curves : cover_corners)(site, Extremes(site, place), sizes);
    }
  }
  const Disturbance noise = noise_of(sizes, site.exact);
  Disturbances errors{traits.rounds ? noise : at_least(noise)};
  if (op == ir::Op::sort) {
    errors.push_back({open_lines(site)});
  }
  if (op == ir::Op::divide && !site.operands[1].is_exact()) {
    errors.push_back({open_divisions(site)});
  }
  return errors;
}

}  // namespace numoracle::noise
