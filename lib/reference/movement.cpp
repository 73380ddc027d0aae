// Defines the operations of a Graph that move elements and compute nothing.

#include <algorithm>
#include <numeric>

#include "reference/graph.hpp"

namespace numoracle::reference {
namespace {

Shape without_axis(Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

bool keeps_order(const Shape& shape, const Shape& strides) {
  const Shape dense = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != dense[axis]) {
      return false;
    }
  }
  return true;
}

}  // namespace

Shape Graph::broadcast_shape(const Shape& left, const Shape& right) const {
  Shape result = left.size() >= right.size() ? left : right;
  const Shape& shorter = left.size() >= right.size() ? right : left;
  const std::size_t lead = result.size() - shorter.size();
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = result[lead + axis];
    if (extent == 1) {
      extent = shorter[axis];
    } else if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail("the shapes {} and {} do not broadcast", to_string(left), to_string(right));
    }
  }
  return result;
}

Term Graph::broadcast(const Term& operand, const Shape& target) {
  const Shape from = shape(operand);
  if (broadcast_shape(from, target) != target) {
    fail("the shape {} does not broadcast to {}", to_string(from), to_string(target));
  }
  const Shape dense = row_major_strides(from);
  const std::size_t lead = target.size() - from.size();
  Shape strides(target.size(), 0);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    strides[lead + axis] = from[axis] == 1 ? 0 : dense[axis];
  }
  return view(operand, target, strides, 0);
}

Term Graph::reshape(const Term& operand, const Shape& target) {
  const Shape from = shape(operand);
  if (size(from) != size(target)) {
    fail("cannot reshape {} to {}", to_string(from), to_string(target));
  }
  if (from == target) {
    return operand;
  }
  if (operand.node && nodes_[*operand.node].op == ir::Op::reshape) {
    return reshape({unreshaped(*operand.node), operand.domain, std::nullopt}, target);
  }
  return add({.op = ir::Op::reshape, .shape = target}, {operand}, operand.domain);
}

Term Graph::view(const Term& operand, const Shape& target, const Shape& strides,
                 std::int64_t offset) {
  if (size(target) == size(shape(operand)) && offset == 0 && keeps_order(target, strides)) {
    return reshape(operand, target);
  }
  return add({.op = ir::Op::view, .attributes = ir::Strided{offset, strides}, .shape = target},
             {operand}, operand.domain);
}

Term Graph::transpose(const Term& operand, const std::vector<int>& axes) {
  const Shape from = shape(operand);
  const Shape dense = row_major_strides(from);
  Shape target;
  Shape strides;
  for (const int axis : axes) {
    target.push_back(from[axis]);
    strides.push_back(dense[axis]);
  }
  return view(operand, target, strides, 0);
}

Term Graph::insert_axis(const Term& operand, int axis) {
  Shape target = shape(operand);
  target.insert(target.begin() + axis, 1);
  return reshape(operand, target);
}

Term Graph::swap_axes(const Term& operand, int first, int second) {
  std::vector<int> axes(rank(operand));
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[first], axes[second]);
  return transpose(operand, axes);
}

Term Graph::slice(const Term& operand, int axis, std::int64_t start, std::int64_t count,
                  std::int64_t step) {
  Shape target = shape(operand);
  Shape strides = row_major_strides(target);
  const std::int64_t offset = count > 0 ? start * strides[axis] : 0;
  target[axis] = count;
  strides[axis] *= step;
  return view(operand, target, strides, offset);
}

Term Graph::concat(const std::vector<Term>& operands, int axis) {
  const Shape first = shape(operands.front());
  ir::Node node{.op = ir::Op::concat, .attributes = ir::Along{axis}, .shape = first};
  node.shape[axis] = 0;
  Domain domain = Domain::boolean;
  for (const Term& operand : operands) {
    const Shape next = shape(operand);
    if (next.size() != first.size() || without_axis(next, axis) != without_axis(first, axis)) {
      fail("cannot join {} and {} along axis {}", to_string(first), to_string(next), axis);
    }
    node.shape[axis] += next[axis];
    domain = std::max(domain, operand.domain);
  }
  return operands.size() == 1 ? operands.front() : add(std::move(node), operands, domain);
}

// Both operands are broadcast here, so that they differ only along the axis.
Term Graph::gather(const Term& values, const Term& indices, int axis) {
  const Term picks = rank(indices) + 1 == rank(values) ? insert_axis(indices, axis) : indices;
  if (rank(picks) != rank(values)) {
    fail("gather from {} needs indices with as many axes, or one fewer, but has {}",
         to_string(shape(values)), to_string(shape(indices)));
  }
  const Shape others =
      broadcast_shape(without_axis(shape(values), axis), without_axis(shape(picks), axis));
  const auto widened = [&](const Term& term) {
    Shape target = others;
    target.insert(target.begin() + axis, shape(term)[axis]);
    return broadcast(term, target);
  };
  const std::vector<Term> operands{widened(values), widened(picks)};
  return add({.op = ir::Op::gather, .attributes = ir::Along{axis}, .shape = shape(operands[1])},
             operands, values.domain);
}

Term Graph::take(const Term& table, const Term& indices) {
  const Shape rows = shape(table);
  if (rows.empty()) {
    fail("take needs a table with at least one axis");
  }
  Shape target = shape(indices);
  target.insert(target.end(), rows.begin() + 1, rows.end());
  return add({.op = ir::Op::take, .shape = target}, {table, as_index_node(indices)}, table.domain);
}

// The indices and the values are broadcast here, so that they differ from the base only along the
// axis.
Term Graph::scatter(ir::Node node, const Term& base, const Term& indices, const Term& values) {
  node.shape = shape(base);
  Shape sent = broadcast_shape(shape(indices), shape(values));
  Shape lines = node.shape;
  if (sent.size() <= lines.size()) {
    sent.insert(sent.begin(), lines.size() - sent.size(), 1);
    lines[node.axis()] = sent[node.axis()];
  }
  const auto fits = [](std::int64_t have, std::int64_t want) { return have == 1 || have == want; };
  if (!std::ranges::equal(sent, lines, fits)) {
    fail("indices of {} and values of {} do not fit {} off axis {}", to_string(shape(indices)),
         to_string(shape(values)), to_string(node.shape), node.axis());
  }
  Domain domain = std::max(base.domain, values.domain);
  if (node.traits().accumulates && domain != Domain::real) {
    domain = Domain::integer;
    node.accumulation().format = Format::i64;
  }
  return add(std::move(node), {base, broadcast(indices, lines), broadcast(values, lines)}, domain);
}

Term Graph::as_index_node(const Term& indices) {
  return indices.node ? indices
                      : add({.op = ir::Op::constant, .attributes = ir::Literal{*indices.known}}, {},
                            indices.domain);
}

}  // namespace numoracle::reference
