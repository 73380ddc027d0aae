#include "ir/verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

namespace numoracle::ir {
namespace {

using Shapes = std::vector<Shape>;

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](std::int64_t have, std::int64_t want) { return have == 1 || have == want; });
}

bool agree_off_axis(Shape operand, const Node& node) {
  if (operand.size() != node.shape.size()) {
    return false;
  }
  operand[node.axis()] = node.shape[node.axis()];
  return operand == node.shape;
}

bool is_matrix_product(const Shape& result, const Shapes& operands) {
  Shape left = operands[0];
  Shape right = operands[1];
  if (std::min({left.size(), right.size(), result.size()}) < 2 || left.back() != right.end()[-2] ||
      left.end()[-2] != result.end()[-2] || right.back() != result.back()) {
    return false;
  }
  left.back() = 1;
  right.end()[-2] = 1;
  return broadcasts_to(left, result) && broadcasts_to(right, result) &&
         (operands.size() == 2 || broadcasts_to(operands[2], result));
}

bool stays_inside(const Node& node, const Shape& operand) {
  const Strided& view = node.as<Strided>();
  if (view.strides.size() != node.shape.size()) {
    return false;
  }
  if (element_count(node.shape) == 0) {
    return true;
  }
  std::int64_t lowest = view.offset;
  std::int64_t highest = view.offset;
  for (std::size_t axis = 0; axis < node.shape.size(); ++axis) {
    const std::int64_t reach = (node.shape[axis] - 1) * view.strides[axis];
    (reach < 0 ? lowest : highest) += reach;
  }
  return lowest >= 0 && highest < element_count(operand);
}

bool is_joined(const Node& node, const Shapes& parts) {
  std::int64_t extent = 0;
  for (const Shape& part : parts) {
    if (!agree_off_axis(part, node)) {
      return false;
    }
    extent += part[node.axis()];
  }
  return extent == node.shape[node.axis()];
}

bool has_rows_taken(const Shape& result, const Shape& table, Shape indices) {
  if (table.empty()) {
    return false;
  }
  indices.insert(indices.end(), table.begin() + 1, table.end());
  return indices == result;
}

bool has_right_shape(const Node& node, const Shapes& operands) {
  switch (node.traits().shape) {
    case ShapeRule::given:
      return true;
    case ShapeRule::same:
      return operands[0] == node.shape;
    case ShapeRule::broadcast:
      return std::ranges::all_of(
          operands, [&](const Shape& from) { return broadcasts_to(from, node.shape); });
    case ShapeRule::reduced:
      return agree_off_axis(operands[0], node) && node.shape[node.axis()] == 1;
    case ShapeRule::shortened:
      return agree_off_axis(operands[0], node) &&
             node.shape[node.axis()] <= operands[0][node.axis()];
    case ShapeRule::matrix_product:
      return is_matrix_product(node.shape, operands);
    case ShapeRule::same_size:
      return element_count(operands[0]) == element_count(node.shape);
    case ShapeRule::strided:
      return stays_inside(node, operands[0]);
    case ShapeRule::joined:
      return is_joined(node, operands);
    case ShapeRule::gathered:
      return agree_off_axis(operands[0], node) && operands[1] == node.shape;
    case ShapeRule::rows_taken:
      return has_rows_taken(node.shape, operands[0], operands[1]);
    case ShapeRule::scattered:
      return operands[0] == node.shape && operands[1] == operands[2] &&
             agree_off_axis(operands[1], node);
  }
  return false;
}

template <typename Items>
bool is_index_of(std::int64_t index, const Items& items) {
  return index >= 0 && index < std::ssize(items);
}

// What is wrong with a node, or nothing.
std::string_view flaw_of(const Program& program, NodeId id) {
  const Node& node = program.nodes[id];
  const OpTraits traits = node.traits();
  if (!traits.carries(node.attributes)) {
    return "has the attributes of another operation";
  }
  if (node.operands.size() < traits.least_operands || node.operands.size() > traits.most_operands) {
    return "has the wrong number of operands";
  }
  Shapes operands;
  for (const NodeId operand : node.operands) {
    if (operand < 0 || operand >= id) {
      return "reads a node that does not come before it";
    }
    operands.push_back(program.nodes[operand].shape);
  }
  const bool has_axis =
      works_on_lines(node.op) || traits.carries(Along{}) || traits.carries(Fold{});
  if (has_axis && !is_index_of(node.axis(), node.shape)) {
    return "works along an axis that it lacks";
  }
  if (const auto* port = std::get_if<PortIndex>(&node.attributes)) {
    if (!is_index_of(port->index, node.op == Op::input ? program.inputs : program.outputs)) {
      return "names a port that the program lacks";
    }
  }
  return has_right_shape(node, operands) ? "" : "has a shape that its operands do not give";
}

void verify_ports(const Program& program, const std::vector<Port>& ports, Op op) {
  for (const Port& port : ports) {
    if (!is_index_of(port.node, program.nodes) || program.nodes[port.node].op != op) {
      throw std::logic_error(fmt::format("{}: the node of '{}' is no {}", program.file, port.name,
                                         traits_of(op).name));
    }
  }
}

}  // namespace

void verify(const Program& program) {
  for (NodeId id = 0; id < std::ssize(program.nodes); ++id) {
    if (const std::string_view flaw = flaw_of(program, id); !flaw.empty()) {
      const Node& node = program.nodes[id];
      throw std::logic_error(fmt::format("{}:{}: node {} ({}) {}", program.file, node.where.line,
                                         id, node.traits().name, flaw));
    }
  }
  verify_ports(program, program.inputs, Op::input);
  verify_ports(program, program.outputs, Op::cast);
}

}  // namespace numoracle::ir
