#include "noise/ensemble.hpp"

#include <algorithm>
#include <cmath>

#include "evaluate/operations.hpp"
#include "noise/constants.hpp"

namespace numoracle::noise {
namespace {

using ir::OpClass;

// Each node has this many seeds: one for its own errors, and two for each operand that it reads.
constexpr std::uint32_t seeds_per_node = 8;

Format format_of(const ir::Node& node, const Clouds& operands) {
  if (node.op == ir::Op::cast) {
    return node.conversion().format;
  }
  if (node.traits().rounds || !info(node.precision).is_float) {
    return node.precision;
  }
  // An operation that only picks is taken to give the widest format, unless its operands agree.
  const Format last = operands.back().format;
  const auto agrees = [&](const Cloud& x) {
    return x.format == last || x.format == Format::boolean;
  };
  return std::ranges::all_of(operands, agrees) ? last : Format::f64;
}

// The test abstains on a value beyond the working format, and on an integer that is in doubt.
Disturbance range_errors(const NodeSite& site, const Cloud& result) {
  const oracle::DeclaredArithmetic arithmetic = site.arithmetic();
  const bool is_whole = !info(site.node.precision).is_float;
  const Array spread = is_whole ? result.spread() : Array();
  const double max = site.node.precision == Format::boolean ? 1 : arithmetic.max;
  return {tabulated(site.exact.shape(), [&](auto i) {
    const double size = std::abs(site.exact.data()[i]);
    const bool overflows = std::isfinite(size) && size > max * (1 + arithmetic.unit / 2);
    return overflows || (is_whole && spread.data()[i] != 0) ? unknown : 0;
  })};
}

Disturbances own_errors(const NodeSite& site, const Cloud& result) {
  const ir::OpTraits traits = site.node.traits();

  // The exact value is itself computed in f64, and kernels may differ in how they rank.
  if ((site.node.precision == Format::f64 && traits.rounds) ||
      traits.category == OpClass::selection || traits.category == OpClass::scattering ||
      site.node.op == ir::Op::prod || site.node.op == ir::Op::cumprod ||
      site.node.op == ir::Op::sort) {
    return {{tabulated(site.exact.shape(), [](auto) { return unknown; })}};
  }
  Disturbances errors;
  switch (traits.category) {
    case OpClass::leaf:
    case OpClass::movement:
    case OpClass::selection:
    case OpClass::scattering:
      return {};
    case OpClass::mark:
      return mark_errors(site);
    case OpClass::elementwise:
      errors = elementwise_errors(site, result.growth);
      std::ranges::move(nonlinear_errors(site), std::back_inserter(errors));
      if (site.node.rounds()) {
        errors.push_back(copy_errors(site, result));
      }
      break;
    case OpClass::reduction:
    case OpClass::normalisation:
    case OpClass::scan:
    case OpClass::contraction:
      if (!traits.accumulates) {
        errors = nonlinear_errors(site);
      } else if (info(site.node.accumulation().format).is_float) {
        errors = ir::works_on_lines(site.node.op) ? line_errors(site) : contraction_errors(site);
      }
      break;
  }
  errors.push_back(range_errors(site, result));
  return errors;
}

}  // namespace

Cloud Ensemble::leaf(const ir::Node& node, const Box& box) const {
  if (node.op == ir::Op::input) {
    const ir::Port& port = program_.inputs[node.as<ir::PortIndex>().index];
    const Array values = port.value ? tabulated(extents_of(box), [&](auto) { return *port.value; })
                                    : picks_of(box, node.shape).from(inputs_.at(port.name));
    return {values, {}, port.format};
  }
  return {picks_of(box, node.shape).from(evaluate::value_of(node, {})), {}, Format::f64};
}

void Ensemble::read(ir::NodeId id, Clouds& operands) const {
  const ir::Node& node = program_.nodes[id];
  const OpClass category = node.traits().category;
  if (category == OpClass::movement) {
    return;
  }
  // A conversion reads its operand as it is, except that an f64 may go by way of f32.
  const bool converts = std::holds_alternative<ir::Cast>(node.attributes);
  const Format format = converts ? Format::f32 : node.precision;
  const oracle::DeclaredArithmetic arithmetic = oracle::arithmetic_of(format, node.math, profile_);
  for (std::uint32_t place = 0; place < operands.size(); ++place) {
    Cloud& operand = operands[place];
    const std::uint32_t seed = id * seeds_per_node + 2 * place + 1;
    disturb(operand, reading_errors(operand, arithmetic), seed);
    const FormatInfo& held = info(operand.format);
    if (liberties_[id].unit_format == Format::tf32 && place < 2 &&
        (!held.is_float || held.precision > info(Format::tf32).precision)) {
      disturb(operand, optional_rounding_errors(operand.exact, {Format::tf32, Rounding::zero}),
              seed + 1);
    }
  }
}

Cloud Ensemble::computed(ir::NodeId id, const Box& box, Clouds operands) const {
  ir::Node node = program_.nodes[id];
  if (const std::optional<ir::Strided> view = strides_of(node)) {
    const Shape& viewed = program_.nodes[node.operands[0]].shape;
    return operands[0].picked(rearrangement_of(box, *view, viewed).picks);
  }
  node.shape = extents_of(box);
  read(id, operands);
  const auto value_in = [&](auto choose) {
    Arrays values(operands.size());
    std::ranges::transform(operands, values.begin(), choose);
    return evaluate::value_of(node, values);
  };
  Cloud result{value_in(&Cloud::exact), {}, format_of(node, operands)};
  if (!std::ranges::all_of(operands, &Cloud::is_exact)) {
    for (int member = 0; member < member_count; ++member) {
      result.members.push_back(value_in([member](const Cloud& x) { return x.member(member); }));
    }
  }
  const NodeSite site{node, operands, result.exact, profile_, liberties_[id]};
  result.growth = growth_of(site);
  disturb(result, own_errors(site, result), id * seeds_per_node);
  return result;
}

Cloud Ensemble::before_store(ir::NodeId store, const Footprint& footprint) const {
  std::vector<ir::NodeId> last_reader(store + 1);
  for (ir::NodeId id = 0; id <= store; ++id) {
    for (const ir::NodeId operand : program_.nodes[id].operands) {
      last_reader[operand] = footprint.boxes[id] ? id : last_reader[operand];
    }
  }
  Clouds clouds(store + 1);
  const auto operands_of = [&](ir::NodeId id, const Box& box) {
    const ir::Node& node = program_.nodes[id];
    const std::vector<Box> needed = operand_boxes(program_, node, box);
    Clouds operands;
    for (std::size_t place = 0; place < needed.size(); ++place) {
      const Cloud& cloud = clouds[node.operands[place]];
      const std::optional<Box>& held = footprint.boxes[node.operands[place]];
      if (held && element_count(extents_of(needed[place])) > 0) {
        operands.push_back(
            needed[place] == *held ? cloud : cloud.picked(picks_within(needed[place], *held)));
      }
    }
    for (const ir::NodeId operand : node.operands) {
      if (last_reader[operand] == id) {
        clouds[operand] = {};
      }
    }
    return operands;
  };
  for (ir::NodeId id = 0; id < store; ++id) {
    if (const std::optional<Box>& box = footprint.boxes[id]) {
      const ir::Node& node = program_.nodes[id];
      clouds[id] =
          node.operands.empty() ? leaf(node, *box) : computed(id, *box, operands_of(id, *box));
    }
  }
  Clouds stored = operands_of(store, footprint.sample);
  read(store, stored);
  return stored[0];
}

}  // namespace numoracle::noise
