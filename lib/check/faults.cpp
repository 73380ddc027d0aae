#include "check/faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <set>

namespace numoracle::check {
namespace {

using ir::Node;
using ir::NodeId;
using ir::Op;
using ir::Port;
using ir::Program;

constexpr std::int64_t tail_length = 8;  // One 16-byte vector of a 16-bit format.
constexpr std::size_t max_sites = 12;    // Of each kind, since each costs an evaluation.
constexpr double infinity = std::numeric_limits<double>::infinity();

// Appends the nodes that stand in for one node of a program.
class Patch {
 public:
  Patch(std::vector<Node>& nodes, Node node) : nodes_(nodes), node_(std::move(node)) {}

  const Node& node() const { return node_; }
  Shape shape_of(NodeId id) const { return nodes_[id].shape; }

  NodeId add(Node node) {
    nodes_.push_back(std::move(node));
    return static_cast<NodeId>(nodes_.size() - 1);
  }

  // The node that is being replaced, with another operation or other operands.
  Node like(Op op, std::vector<NodeId> operands, Shape shape) const {
    Node node = node_;
    node.op = op;
    node.operands = std::move(operands);
    node.shape = std::move(shape);
    return node;
  }

  NodeId add(Op op, std::vector<NodeId> operands, Shape shape) {
    return add(like(op, std::move(operands), std::move(shape)));
  }

  NodeId constant(double value) {
    Node node = like(Op::constant, {}, {});
    node.value = value;
    return add(node);
  }

  // `values` with `fill` in its last `count` places along `axis`.
  NodeId without_tail(NodeId values, std::size_t axis, std::int64_t count, double fill) {
    const Shape shape = shape_of(values);
    Shape column(shape.size() - axis, 1);
    column.front() = shape[axis];
    const NodeId index = add(Op::reshape, {add(Op::arange, {}, {shape[axis]})}, column);
    const NodeId end = constant(static_cast<double>(shape[axis] - count));
    return add(Op::where, {add(Op::less, {index, end}, column), values, constant(fill)}, shape);
  }

 private:
  std::vector<Node>& nodes_;
  Node node_;
};

using Replacer = std::function<NodeId(Patch&)>;

Program replaced(const Program& program, const std::set<NodeId>& targets, const Replacer& replace) {
  Program result = program;
  result.nodes.clear();
  std::vector<NodeId> moved;
  for (Node node : program.nodes) {
    for (NodeId& operand : node.operands) {
      operand = moved[operand];
    }
    Patch patch(result.nodes, node);
    const bool is_target = targets.contains(static_cast<NodeId>(moved.size()));
    moved.push_back(is_target ? replace(patch) : patch.add(node));
  }
  for (std::vector<Port>* ports : {&result.inputs, &result.outputs}) {
    for (Port& port : *ports) {
      port.node = moved[port.node];
    }
  }
  return result;
}

std::string site_of(const Node& node) {
  const std::string what = node.name.empty() ? std::string(name_of(node)) : node.name;
  return fmt::format("`{}` at line {}, column {},", what, node.where.line, node.where.column);
}

void seed_store_faults(const Program& program, std::vector<Fault>& faults) {
  std::set<NodeId> stores;
  for (const Port& output : program.outputs) {
    stores.insert(output.node);
  }
  const Replacer zeros = [](Patch& patch) {
    const Shape shape = patch.node().shape;
    Node spread = patch.like(Op::view, {patch.constant(0)}, shape);
    spread.offset = 0;
    spread.strides = Shape(shape.size(), 0);
    return patch.add(Op::cast, {patch.add(spread)}, shape);
  };
  faults.push_back({"zeros", "every output is zero", replaced(program, stores, zeros)});

  const Replacer truncate = [](Patch& patch) {
    Node store = patch.node();
    store.conversion.rounding = Rounding::zero;
    return patch.add(store);
  };
  faults.push_back(
      {"truncating_store", "the store rounds toward zero", replaced(program, stores, truncate)});

  const Replacer stop_short = [](Patch& patch) {
    Node store = patch.node();
    const Shape shape = patch.shape_of(store.operands[0]);
    if (!shape.empty() && shape.back() > tail_length) {
      store.operands[0] = patch.without_tail(store.operands[0], shape.size() - 1, tail_length, 0);
    }
    return patch.add(store);
  };
  faults.push_back({"lost_tail",
                    fmt::format("the last {} outputs of each row are zero", tail_length),
                    replaced(program, stores, stop_short)});
}

bool is_reduction(Op op) {
  return op == Op::sum || op == Op::mean || op == Op::var || op == Op::logsumexp ||
         op == Op::softmax || op == Op::log_softmax || op == Op::matmul;
}

std::size_t reduced_axis(const Node& node, const Shape& operand) {
  return node.op == Op::matmul ? operand.size() - 1 : static_cast<std::size_t>(node.axis);
}

NodeId lose_tail(Patch& patch) {
  Node node = patch.node();
  const NodeId x = node.operands[0];
  const Shape full = patch.shape_of(x);
  const std::size_t axis = reduced_axis(node, full);
  Shape reduced = full;
  reduced[axis] = 1;

  if (node.op == Op::var) {
    const NodeId centred = patch.add(Op::subtract, {x, patch.add(Op::mean, {x}, reduced)}, full);
    const NodeId squares = patch.add(Op::multiply, {centred, centred}, full);
    return patch.add(Op::mean, {patch.without_tail(squares, axis, tail_length, 0)}, reduced);
  }
  if (node.op == Op::softmax || node.op == Op::log_softmax) {
    const NodeId kept = patch.without_tail(x, axis, tail_length, -infinity);
    const NodeId log =
        patch.add(Op::subtract, {x, patch.add(Op::logsumexp, {kept}, reduced)}, full);
    Node exp = patch.like(Op::function, {log}, full);
    exp.function = ir::Function::exp;
    return node.op == Op::softmax ? patch.add(exp) : log;
  }
  node.operands[0] =
      patch.without_tail(x, axis, tail_length, node.op == Op::logsumexp ? -infinity : 0);
  return patch.add(node);
}

// The format that a careless kernel would keep an intermediate in: that of its own tensors.
Format narrow_format(const Program& program) {
  for (const Port& input : program.inputs) {
    if (!input.value && (input.format == Format::bf16 || input.format == Format::f16)) {
      return input.format;
    }
  }
  return Format::tf32;
}

bool is_worth_narrowing(const Node& node) {
  const bool computes = node.op != Op::input && node.op != Op::constant && node.op != Op::cast &&
                        node.op != Op::allow && node.op != Op::view && node.op != Op::reshape;
  const bool stands_out = !node.name.empty() || node.op == Op::function || is_reduction(node.op);
  return computes && info(node.precision).is_float && (stands_out || node.op == Op::multiply);
}

}  // namespace

std::vector<Fault> seed_faults(const Program& program) {
  std::vector<Fault> faults;
  seed_store_faults(program, faults);

  std::vector<NodeId> reductions;
  std::vector<NodeId> intermediates;
  for (NodeId id = 0; id < std::ssize(program.nodes); ++id) {
    const Node& node = program.nodes[id];
    if (is_reduction(node.op) && reductions.size() < max_sites) {
      const Shape& operand = program.nodes[node.operands[0]].shape;
      if (operand[reduced_axis(node, operand)] > tail_length) {
        reductions.push_back(id);
      }
    }
    if (is_worth_narrowing(node) && intermediates.size() < max_sites) {
      intermediates.push_back(id);
    }
  }
  for (const NodeId id : reductions) {
    faults.push_back(
        {"lost_tail",
         fmt::format("{} loses its last {} terms", site_of(program.nodes[id]), tail_length),
         replaced(program, {id}, lose_tail)});
  }
  const Format narrow = narrow_format(program);
  const Replacer round = [narrow](Patch& patch) {
    Node cast = patch.like(Op::cast, {patch.add(patch.node())}, patch.node().shape);
    cast.conversion = default_conversion(narrow);
    return patch.add(cast);
  };
  for (const NodeId id : intermediates) {
    faults.push_back(
        {"narrow_intermediate",
         fmt::format("{} is rounded to {}", site_of(program.nodes[id]), name_of(narrow)),
         replaced(program, {id}, round)});
  }
  return faults;
}

}  // namespace numoracle::check
