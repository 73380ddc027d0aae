#include "noise/footprint.hpp"

#include <algorithm>
#include <limits>

#include "noise/constants.hpp"

namespace numoracle::noise {
namespace {

// These are rough costs in nanoseconds, of one element or one product in one run.
constexpr double cost_of_moving = 1;
constexpr double cost_of_arithmetic = 2;
constexpr double cost_of_function = 10;
constexpr double cost_of_product = 0.15;
constexpr double cost_of_sum = 300;
constexpr double cost_of_node = 600;

constexpr std::int64_t longest_axis = 1 << 22;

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

// The box's lists must rise.
Box part_of_concat(const Box& box, std::size_t axis, std::int64_t start, std::int64_t extent) {
  Box part(box.size());
  part[axis].assign(std::ranges::lower_bound(box[axis], start),
                    std::ranges::lower_bound(box[axis], start + extent));
  std::ranges::for_each(part[axis], [&](std::int64_t& i) { i -= start; });
  for (std::size_t other = 0; other < box.size(); ++other) {
    if (other != axis && !part[axis].empty()) {
      part[other] = box[other];
    }
  }
  return part;
}

// This leaves the lists unsorted, since merging at each of a node's many readers would be
// quadratic.
void include(std::optional<Box>& held, Box more) {
  if (!held) {
    held = std::move(more);
    return;
  }
  for (std::size_t axis = 0; axis < more.size(); ++axis) {
    Indices& indices = (*held)[axis];
    if (indices != more[axis]) {
      indices.insert(indices.end(), more[axis].begin(), more[axis].end());
    }
  }
}

double size_of(const Box& box) {
  return static_cast<double>(element_count(extents_of(box)));
}

// Gives the nanoseconds that one run takes at a node.
double cost_of_run(const ir::Program& program, const ir::Node& node, double size) {
  const ir::OpTraits traits = node.traits();
  if (traits.category == ir::OpClass::contraction) {
    return size * static_cast<double>(program.nodes[node.operands[0]].shape.back()) *
           cost_of_product;
  }
  const bool calls = traits.takes_logits || node.op == ir::Op::function || node.op == ir::Op::sort;
  const double each = calls           ? cost_of_function
                      : node.rounds() ? cost_of_arithmetic
                                      : cost_of_moving;
  if (ir::works_on_lines(node.op) || traits.category == ir::OpClass::scattering) {
    const auto length = static_cast<double>(program.nodes[node.operands.back()].shape[node.axis()]);
    return std::max(size, size / static_cast<double>(node.shape[node.axis()]) * length) * each;
  }
  return size * each;
}

// Gives the nanoseconds that it takes to find a node's own errors, and to add them to the members.
double cost_of_errors(const ir::Program& program, const ir::Node& node, double size) {
  const double adding = member_count * size * cost_of_arithmetic;
  if (node.traits().category == ir::OpClass::contraction) {
    const auto depth = static_cast<double>(program.nodes[node.operands[0]].shape.back());
    return adding + size * (cost_of_sum + depth * cost_of_arithmetic);
  }
  const bool sums = node.traits().accumulates;
  const double lines = sums ? size / static_cast<double>(node.shape[node.axis()]) : 0;
  return adding + lines * cost_of_sum + 4 * cost_of_run(program, node, size);
}

// A node whose operands are exact is computed once, and the members only add their errors to it.
void add_costs(const ir::Program& program, const std::vector<Liberties>& liberties,
               Footprint& footprint) {
  const std::vector<std::optional<Box>>& boxes = footprint.boxes;
  std::vector<bool> is_noisy(boxes.size());
  for (std::size_t id = 0; id < boxes.size(); ++id) {
    if (!boxes[id]) {
      continue;
    }
    const ir::Node& node = program.nodes[id];
    const bool converts = liberties[id].unit_format == Format::tf32 || works_in_16_bits(node);
    bool inherits = converts;
    for (const ir::NodeId operand : node.operands) {
      inherits = inherits || is_noisy[operand];
      if (converts && boxes[operand] && !is_noisy[operand]) {
        const double converted = member_count * size_of(*boxes[operand]);
        footprint.cost += converted * cost_of_arithmetic;
        footprint.held = std::max(footprint.held, converted);
      }
    }
    const bool is_mark = node.traits().category == ir::OpClass::mark;
    const bool errs = node.rounds() || (is_mark && (inherits || node.op != ir::Op::cast));
    is_noisy[id] = inherits || errs;
    const double runs = inherits ? member_count + 1 : 1;
    const double size = size_of(*boxes[id]);
    const double run = cost_of_run(program, node, size);
    footprint.overhead += runs * cost_of_node;
    footprint.exact_cost += cost_of_node + run;
    footprint.cost +=
        runs * (cost_of_node + run) + (errs ? cost_of_errors(program, node, size) : 0);
    footprint.held = std::max(footprint.held, size * (is_noisy[id] ? member_count : 1));
  }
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

Footprint footprint_of(const ir::Program& program, const std::vector<Liberties>& liberties,
                       ir::NodeId output, Box sample) {
  Footprint result{std::move(sample), std::vector<std::optional<Box>>(output + 1)};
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
        result.cost = result.exact_cost = std::numeric_limits<double>::infinity();
        return result;
      }
    }
    for (Indices& indices : *box) {
      indices = distinct(std::move(indices));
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
  add_costs(program, liberties, result);
  return result;
}

}  // namespace numoracle::noise
