// Finds the errors that the members alone would understate: at steps and kinks, and where errors
// cancel.
#include <algorithm>
#include <cmath>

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

Array open_conditions(const NodeSite& site) {
  const Array reach = reach_of(site.operands[0], site.exact.shape());
  return tabulated(reach.shape(), [&](auto i) { return reach.data()[i] == 0 ? 0 : unknown; });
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

// Moves one operand by its reach in both directions. A straight line would move the result by equal
// and opposite amounts, so what remains is the size of the kink or the step.
void add_bends(const NodeSite& site, std::size_t place, const Array& sizes) {
  const Array spread = site.operands[place].spread();
  const Array low = with_operand_moved(site, place, spread, -reach_in_spreads);
  const Array high = with_operand_moved(site, place, spread, reach_in_spreads);
  // A function can hide that its operand is unknown, as x ** 0 does.
  const bool is_smooth = site.node.traits().rounds;
  const Array doubts = is_smooth ? broadcast_to(spread, sizes.shape()) : sizes;
  for (std::int64_t i = 0; i < sizes.size(); ++i) {
    const double value = site.exact.data()[i];
    if (std::isnan(doubts.data()[i])) {
      sizes.data()[i] = unknown;
    }
    if (low.data()[i] == value && high.data()[i] == value) {
      continue;
    }
    const double bend = std::abs(low.data()[i] + high.data()[i] - 2 * value);
    const double outer = std::max(std::abs(low.data()[i]), std::abs(high.data()[i]));
    const bool spans_pole = is_smooth && outer < 0.9 * std::abs(value);
    // A step is taken whole or not at all, while a curve bends by the square of the distance.
    // An odd power near zero does not bend, but its reach is far more than its slope suggests.
    const double curve = outer > 4 * std::abs(value) ? std::max(bend, outer) : bend;
    const double size = is_smooth ? curve / reach_in_spreads : bend / 2;
    sizes.data()[i] += spans_pole || !std::isfinite(bend) ? unknown : size;
  }
}

}  // namespace

Disturbance copy_errors(const NodeSite& site, const Cloud& result) {
  const Array sizes = tabulated(site.exact.shape(), [](auto) { return 0.0; });
  const bool may_cancel = std::ranges::count(site.operands, false, &Cloud::is_exact) > 1;
  Arrays effects;
  for (std::size_t place = 0; place < site.operands.size(); ++place) {
    const Cloud& operand = site.operands[place];
    const bool is_broadcast = operand.exact.size() < sizes.size();
    if (operand.is_exact() || !(is_broadcast || may_cancel)) {
      continue;
    }
    const Array moved = with_operand_moved(site, place, operand.spread(), own_share);
    effects.push_back(tabulated(sizes.shape(), [&](auto i) {
      const double effect = std::abs(moved.data()[i] - site.exact.data()[i]);
      return std::isfinite(effect) ? effect : 0;
    }));
    for (std::int64_t i = 0; is_broadcast && i < sizes.size(); ++i) {
      sizes.data()[i] = std::max(sizes.data()[i], effects.back().data()[i]);
    }
  }
  if (may_cancel) {
    // This only tops the spread up, so that it cannot grow from step to step of a recurrence.
    const Array spread = result.spread();
    for (std::int64_t i = 0; i < sizes.size(); ++i) {
      const double least = std::min(effects.front().data()[i], effects.back().data()[i]);
      sizes.data()[i] =
          spread.data()[i] < least ? std::max(sizes.data()[i], least) : sizes.data()[i];
    }
  }
  return {sizes};
}

Disturbances nonlinear_errors(const NodeSite& site) {
  const ir::OpTraits traits = site.node.traits();
  if (traits.yields == ir::Yields::truths) {
    return {{open_comparisons(site)}};
  }
  if (site.node.op == ir::Op::where) {
    return {{open_conditions(site)}};
  }
  // Sums and products are linear in each operand.
  if (traits.rounds && traits.yields == ir::Yields::numbers) {
    return {};
  }
  const Array sizes = tabulated(site.exact.shape(), [](auto) { return 0.0; });
  for (std::size_t place = 0; place < site.operands.size(); ++place) {
    if (!site.operands[place].is_exact()) {
      add_bends(site, place, sizes);
    }
  }
  Disturbances errors{noise_of(sizes, site.exact, Format::f32)};
  if (site.node.op == ir::Op::divide && !site.operands[1].is_exact()) {
    errors.push_back({open_divisions(site)});
  }
  return errors;
}

}  // namespace numoracle::noise
