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

// The exact value is itself computed in f64, so nothing can be said of errors of that size. A sum
// in f64 is only held to what f32 would give.
ir::Node as_modelled(ir::Node node, const Box& box) {
  node.shape = extents_of(box);
  if (node.precision == Format::f64 && node.rounds() &&
      node.traits().category != OpClass::elementwise) {
    node.precision = Format::f32;
  }
  return node;
}

// The test abstains on a value beyond the working format.
Disturbance range_errors(const NodeSite& site) {
  const oracle::DeclaredArithmetic arithmetic = site.arithmetic();
  const double max = site.node.precision == Format::boolean ? 1 : arithmetic.max;
  return {tabulated(site.exact.shape(), [&](auto i) {
    return finite_size(site.exact.data()[i]) > max * (1 + arithmetic.unit / 2) ? unknown : 0;
  })};
}

// An integer may be an index, which cannot take noise. So it is either exact or unknown.
void settle_integers(Cloud& cloud) {
  const Array spread = cloud.spread();
  if (std::ranges::all_of(spread.part(0, spread.size()), [](double x) { return x == 0; })) {
    cloud = {cloud.exact, {}, cloud.format};
    return;
  }
  const auto doubt = [&](auto i) { return spread.data()[i] != 0 ? unknown : 0; };
  disturb(cloud, {{tabulated(spread.shape(), doubt)}}, 0, Ownership::sole);
}

Disturbances own_errors(const NodeSite& site, const Cloud& result) {
  const ir::OpTraits traits = site.node.traits();
  Disturbances errors;
  const auto add = [&](Disturbances more) { std::ranges::move(more, std::back_inserter(errors)); };
  switch (traits.category) {
    case OpClass::leaf:
    case OpClass::movement:
      return {};
    case OpClass::selection:
      return {{open_ranks(site)}};
    case OpClass::mark:
      return mark_errors(site);
    case OpClass::elementwise:
      add(elementwise_errors(site, result.growth));
      add(nonlinear_errors(site));
      if (site.node.rounds()) {
        add(copy_errors(site));
      }
      break;
    case OpClass::scattering:
      add(scatter_errors(site));
      break;
    case OpClass::reduction:
    case OpClass::normalisation:
    case OpClass::scan:
    case OpClass::contraction:
      if (!traits.accumulates) {
        add(traits.rounds ? line_product_errors(site) : nonlinear_errors(site));
      } else if (info(site.node.accumulation().format).is_float) {
        add(ir::works_on_lines(site.node.op) ? line_errors(site) : contraction_errors(site));
      }
      break;
  }
  errors.push_back(range_errors(site));
  return errors;
}

template <typename Choose>
Array value_in(const ir::Node& node, const Clouds& operands, Choose choose) {
  Arrays values(operands.size());
  std::ranges::transform(operands, values.begin(), choose);
  return evaluate::value_of(node, values);
}

// Gives the result with the errors that it inherits from its operands, and none of its own.
Cloud propagated(const ir::Node& node, const Clouds& operands) {
  Cloud result{value_in(node, operands, &Cloud::exact), {}, format_of(node, operands)};
  if (!std::ranges::all_of(operands, &Cloud::is_exact)) {
    // nonlinear_errors() stands in for a branch or a ranking that a member would take otherwise.
    const bool chooses = node.op == ir::Op::where || node.traits().category == OpClass::selection;
    for (int member = 0; member < member_count; ++member) {
      const auto of_member = [&](const Cloud& x) {
        return chooses && &x == operands.data() ? x.exact : x.member(member);
      };
      result.members.push_back(value_in(node, operands, of_member));
    }
  }
  if (is_optional_rounding(node)) {
    result.eager = evaluate::rounded(operands[0].eager_value(), node.conversion());
  } else if (std::ranges::any_of(operands, [](const Cloud& x) { return x.eager.has_value(); })) {
    result.eager = value_in(node, operands, &Cloud::eager_value);
  }
  return result;
}

}  // namespace

Ensemble::Ensemble(ir::Program program, ir::NodeId store, Tensors inputs, oracle::Profile profile)
    : program_(std::move(program)),
      store_(store),
      inputs_(std::move(inputs)),
      profile_(std::move(profile)),
      liberties_(liberties_of(program_, profile_)) {}

Cloud Ensemble::leaf(ir::NodeId id, const Box& box, Runs runs) const {
  const ir::Node& node = program_.nodes[id];
  if (node.op == ir::Op::input) {
    const ir::Port& port = program_.inputs[node.as<ir::PortIndex>().index];
    const Array values = port.value ? tabulated(extents_of(box), [&](auto) { return *port.value; })
                                    : picks_of(box, node.shape).from(inputs_.at(port.name));
    return {values, {}, port.format};
  }
  Cloud result{picks_of(box, node.shape).from(evaluate::value_of(node, {})), {}, Format::f64};
  // A literal may be rounded to 16 bits even if it is only moved, as the value of a padding is.
  if (runs.has_members && is_16_bits(node.precision)) {
    disturb(result,
            reading_errors(result, oracle::arithmetic_of(node.precision, node.math, profile_)),
            id * seeds_per_node);
  }
  return result;
}

bool Ensemble::read(ir::NodeId id, const ir::Node& node, Clouds& operands) const {
  if (node.traits().category == OpClass::movement) {
    return true;
  }
  // A conversion reads its operand as it is, except that an f64 may go by way of f32.
  const bool converts = std::holds_alternative<ir::Cast>(node.attributes);
  const Format format = converts ? Format::f32 : node.precision;
  const oracle::DeclaredArithmetic arithmetic = oracle::arithmetic_of(format, node.math, profile_);
  for (std::uint32_t place = 0; place < operands.size(); ++place) {
    if (place == 1 && node.traits().category == OpClass::scattering) {
      continue;  // These are the indices.
    }
    Cloud& operand = operands[place];
    const std::uint32_t seed = id * seeds_per_node + 2 * place + 1;
    Disturbances errors = reading_errors(operand, arithmetic);
    if (const double unit = liberties_[node.operands[place]].apart_unit; unit > 0) {
      const auto size = [&](auto i) {
        return own_share * rounding_share * unit * finite_size(operand.exact.data()[i]);
      };
      errors.push_back({tabulated(operand.exact.shape(), size)});
    }
    if (!errors.empty() && operand.exact.size() > most_held / member_count) {
      return false;
    }
    disturb(operand, errors, seed);
    const FormatInfo& held = info(operand.format);
    if (liberties_[id].unit_format == Format::tf32 && place < 2 &&
        (!held.is_float || held.precision > info(Format::tf32).precision)) {
      disturb(operand, optional_rounding_errors(operand, {Format::tf32, Rounding::zero}), seed + 1);
    }
  }
  return true;
}

Cloud Ensemble::computed(ir::NodeId id, const Box& box, Clouds operands, Runs runs) const {
  const ir::Node node = as_modelled(program_.nodes[id], box);
  if (const std::optional<ir::Strided> view = strides_of(program_.nodes[id])) {
    const Shape& viewed = program_.nodes[node.operands[0]].shape;
    return operands[0].picked(rearrangement_of(box, *view, viewed).picks);
  }
  if (!runs.has_members) {
    const Array exact = value_in(node, operands, &Cloud::exact);
    return {runs.rescaling && may_drift(id)
                ? with_drift(node, operands[0].exact, exact, *runs.rescaling)
                : exact};
  }
  const bool is_read = read(id, node, operands);
  Cloud result = propagated(node, operands);
  const NodeSite site{node, operands, result.exact, profile_, liberties_[id]};
  result.growth = growth_of(site);
  const bool is_mark = node.traits().category == OpClass::mark;
  const std::uint32_t seed = id * seeds_per_node;
  disturb(result, is_read ? own_errors(site, result) : Disturbances{{filled(node.shape, unknown)}},
          seed, is_mark ? Ownership::shared : Ownership::sole);
  if (!is_mark && !result.is_exact() && !info(node.precision).is_float &&
      node.traits().category != OpClass::movement) {
    settle_integers(result);
  }
  return result;
}

// A softmax that is divided out late is left out, because there the drift of its total cancels.
bool Ensemble::may_drift(ir::NodeId id) const {
  const ir::Node& node = program_.nodes[id];
  return node.traits().takes_logits && !liberties_[id].is_running &&
         program_.nodes[node.operands[0]].shape[node.axis()] > rescaling_steps;
}

Arrays Ensemble::drifted_before_store(const Footprint& footprint) const {
  bool drifts = false;
  for (ir::NodeId id = 0; id < store_; ++id) {
    drifts = drifts || (footprint.boxes[id] && may_drift(id));
  }
  Arrays results;
  if (drifts) {
    for (const Rescaling& rescaling : usual_rescalings) {
      results.push_back(run(footprint, {.rescaling = rescaling}).exact);
    }
  }
  return results;
}

Cloud Ensemble::run(const Footprint& footprint, Runs runs) const {
  std::vector<ir::NodeId> last_reader(store_ + 1);
  for (ir::NodeId id = 0; id <= store_; ++id) {
    for (const ir::NodeId operand : program_.nodes[id].operands) {
      last_reader[operand] = footprint.boxes[id] ? id : last_reader[operand];
    }
  }
  Clouds clouds(store_ + 1);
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
  for (ir::NodeId id = 0; id < store_; ++id) {
    if (const std::optional<Box>& box = footprint.boxes[id]) {
      const ir::Node& node = program_.nodes[id];
      clouds[id] = node.operands.empty() ? leaf(id, *box, runs)
                                         : computed(id, *box, operands_of(id, *box), runs);
    }
  }
  Clouds stored = operands_of(store_, footprint.sample);
  if (runs.has_members) {
    read(store_, program_.nodes[store_], stored);
  }
  return stored[0];
}

}  // namespace numoracle::noise
