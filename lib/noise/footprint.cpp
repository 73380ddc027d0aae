#include "noise/footprint.hpp"

#include <algorithm>
#include <iterator>
#include <limits>
#include <numeric>

#include "noise/constants.hpp"

namespace numoracle::noise {
namespace {

// These are rough costs in nanoseconds, of one element or one product in one run.
constexpr double cost_of_moving = 1;
constexpr double cost_of_arithmetic = 2;
constexpr double cost_of_function = 10;
constexpr double cost_of_product = 0.15;
constexpr double cost_of_node = 300;

constexpr std::int64_t longest_axis = 1 << 22;
constexpr std::int64_t most_sampled = 1 << 20;
constexpr double most_overrun = 16;  // The least sample may cost this many budgets.

// Gives the box of an operand that is broadcast to `box`.
Box broadcast_box(const Shape& operand, const Box& box) {
  Box result(box.end() - std::ssize(operand), box.end());
  for (std::size_t axis = 0; axis < operand.size(); ++axis) {
    if (operand[axis] == 1) {
      result[axis] = {0};
    }
  }
  return result;
}

Box with_whole_axis(Box box, const Shape& shape, std::size_t axis) {
  box[axis] = all_indices(shape[axis]);
  return box;
}

Box part_of_concat(Box box, int axis, std::int64_t start, std::int64_t extent) {
  Indices& indices = box[axis];
  std::erase_if(indices, [&](std::int64_t i) { return i < start || i >= start + extent; });
  std::ranges::for_each(indices, [&](std::int64_t& i) { i -= start; });
  return box;
}

void include(std::optional<Box>& held, Box more) {
  if (!held) {
    held.emplace(more.size());
  }
  for (std::size_t axis = 0; axis < more.size(); ++axis) {
    Indices& added = more[axis];
    if (!std::ranges::is_sorted(added)) {
      std::ranges::sort(added);
    }
    added.erase(std::unique(added.begin(), added.end()), added.end());
    Indices both;
    std::ranges::set_union((*held)[axis], added, std::back_inserter(both));
    (*held)[axis] = std::move(both);
  }
}

double size_of(const Box& box) {
  return static_cast<double>(element_count(extents_of(box)));
}

// A node whose operands are exact is computed once, and the members only add their errors to it.
double total_cost(const ir::Program& program, const std::vector<std::optional<Box>>& boxes) {
  std::vector<bool> is_noisy(boxes.size());
  double cost = 0;
  for (std::size_t id = 0; id < boxes.size(); ++id) {
    if (!boxes[id]) {
      continue;
    }
    const ir::Node& node = program.nodes[id];
    const ir::OpTraits traits = node.traits();
    const bool inherits = std::ranges::any_of(node.operands, [&](auto i) { return is_noisy[i]; });
    const bool errs = node.rounds() || traits.category == ir::OpClass::mark;
    is_noisy[id] = inherits || errs;
    const double runs = inherits ? member_count + 1 : 1;
    const double size = size_of(*boxes[id]);
    const bool calls = traits.takes_logits || node.op == ir::Op::function;
    const double each = calls ? cost_of_function : errs ? cost_of_arithmetic : cost_of_moving;
    cost += runs * cost_of_node + (errs ? member_count * size * cost_of_arithmetic : 0);
    if (traits.category == ir::OpClass::contraction) {
      const auto depth = static_cast<double>(program.nodes[node.operands[0]].shape.back());
      cost += size * (cost_of_node + depth * (cost_of_arithmetic + runs * cost_of_product));
    } else if (ir::works_on_lines(node.op)) {
      const auto length = static_cast<double>(program.nodes[node.operands[0]].shape[node.axis()]);
      const double lines = size / static_cast<double>(node.shape[node.axis()]);
      cost += lines * (cost_of_node + length * (runs + 4) * each);
    } else {
      cost += size * runs * each;
    }
  }
  return cost;
}

// Spreads `count` indices over an axis. Steps of one length could all meet the same place in a
// kernel's tiles, so each index has a place of its own within its step.
Indices spread_indices(std::int64_t extent, std::int64_t count) {
  Indices indices(count);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t start = i * extent / count;
    indices[i] = start + i * 7919 % ((i + 1) * extent / count - start);
  }
  indices.back() = extent - 1;
  return indices;
}

Shape largest_sample(Shape counts) {
  while (element_count(counts) > most_sampled) {
    const auto first = std::ranges::find_if(counts, [](auto count) { return count > 16; });
    std::int64_t& count = first != counts.end() ? *first : *std::ranges::max_element(counts);
    count = (count + 1) / 2;
  }
  return counts;
}

Footprint footprint_of(const ir::Program& program, ir::NodeId output, const Shape& counts) {
  Footprint result{Box(counts.size()), std::vector<std::optional<Box>>(output + 1),
                   std::numeric_limits<double>::infinity()};
  std::ranges::transform(program.nodes[output].shape, counts, result.sample.begin(),
                         spread_indices);
  result.boxes[output] = result.sample;
  for (ir::NodeId id = output; id >= 0; --id) {
    const ir::Node& node = program.nodes[id];
    std::optional<Box>& box = result.boxes[id];
    if (!box) {
      continue;
    }
    for (const ir::NodeId operand : node.operands) {
      const Shape& shape = program.nodes[operand].shape;
      const bool is_summed = ir::works_on_lines(node.op) && shape[node.axis()] > longest_axis;
      if (is_summed || (element_count(shape) == 0 && node.op != ir::Op::concat)) {
        return result;
      }
    }
    if (ir::works_on_lines(node.op) || node.traits().category == ir::OpClass::scattering) {
      box = with_whole_axis(*box, node.shape, node.axis());
    }
    std::vector<Box> needed = operand_boxes(program, node, *box);
    for (std::size_t i = 0; i < needed.size(); ++i) {
      if (size_of(needed[i]) > 0) {
        include(result.boxes[node.operands[i]], std::move(needed[i]));
      }
    }
  }
  result.cost = total_cost(program, result.boxes);
  return result;
}

}  // namespace

std::optional<ir::Strided> strides_of(const ir::Node& node) {
  if (node.traits().shape == ir::ShapeRule::same_size) {
    return ir::Strided{0, row_major_strides(node.shape)};
  }
  const auto* view = std::get_if<ir::Strided>(&node.attributes);
  return view != nullptr ? std::optional(*view) : std::nullopt;
}

std::vector<Box> operand_boxes(const ir::Program& program, const ir::Node& node, const Box& box) {
  std::vector<Box> boxes;
  std::int64_t start = 0;
  for (const ir::NodeId operand : node.operands) {
    const Shape& shape = program.nodes[operand].shape;
    const std::size_t place = boxes.size();
    switch (node.traits().shape) {
      case ir::ShapeRule::given:
      case ir::ShapeRule::broadcast:
        boxes.push_back(broadcast_box(shape, box));
        break;
      case ir::ShapeRule::same:
      case ir::ShapeRule::reduced:
      case ir::ShapeRule::shortened:
        boxes.push_back(ir::works_on_lines(node.op) ? with_whole_axis(box, shape, node.axis())
                                                    : box);
        break;
      case ir::ShapeRule::matrix_product:
        boxes.push_back(broadcast_box(shape, box));
        if (place < 2) {
          boxes.back() = with_whole_axis(boxes.back(), shape, shape.size() - 1 - place);
        }
        break;
      case ir::ShapeRule::same_size:
      case ir::ShapeRule::strided:
        boxes.push_back(rearrangement_of(box, strides_of(node).value(), shape).source);
        break;
      case ir::ShapeRule::joined:
        boxes.push_back(part_of_concat(box, node.axis(), start, shape[node.axis()]));
        start += shape[node.axis()];
        break;
      case ir::ShapeRule::gathered:
        boxes.push_back(place == 0 ? with_whole_axis(box, shape, node.axis()) : box);
        break;
      case ir::ShapeRule::scattered:
        boxes.push_back(with_whole_axis(box, shape, node.axis()));
        break;
      case ir::ShapeRule::rows_taken:
        if (place == 0) {
          boxes.emplace_back(box.end() - (std::ssize(shape) - 1), box.end());
          boxes.back().insert(boxes.back().begin(), all_indices(shape[0]));
        } else {
          boxes.emplace_back(box.begin(), box.begin() + std::ssize(shape));
        }
        break;
    }
  }
  return boxes;
}

double whole_cost(const ir::Program& program, ir::NodeId output) {
  const Shape& shape = program.nodes[output].shape;
  const Footprint largest = footprint_of(program, output, largest_sample(shape));
  return largest.cost * static_cast<double>(element_count(shape)) / size_of(largest.sample);
}

std::optional<Footprint> choose_footprint(const ir::Program& program, ir::NodeId output,
                                          double budget) {
  Shape counts = largest_sample(program.nodes[output].shape);
  Footprint best = footprint_of(program, output, counts);
  // Each round halves the axis that saves the most. An axis that saves little is left whole.
  while (best.cost > budget) {
    const double to_beat = 0.85 * best.cost;
    const Shape before = counts;
    for (std::size_t axis = 0; axis < before.size(); ++axis) {
      if (before[axis] == 1) {
        continue;
      }
      Shape halved = before;
      halved[axis] = (before[axis] + 1) / 2;
      Footprint tried = footprint_of(program, output, halved);
      if (tried.cost < std::min(to_beat, best.cost)) {
        best = std::move(tried);
        counts = halved;
      }
    }
    if (counts == before) {
      break;
    }
  }
  return best.cost <= most_overrun * budget ? std::optional(std::move(best)) : std::nullopt;
}

}  // namespace numoracle::noise
