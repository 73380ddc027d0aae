#include "check/faults.hpp"
#include "ir/rewrite.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <set>

namespace numoracle::check {
namespace {

using ir::Node;
using ir::NodeId;
using ir::Op;
using ir::Patch;
using ir::Port;
using ir::Program;
using ir::Replacer;

constexpr std::int64_t tail_length = 8;  // This is one 16-byte vector of a 16-bit format.
// This limits each kind of fault, since each site costs an evaluation.
constexpr std::size_t max_sites = 12;
constexpr double infinity = std::numeric_limits<double>::infinity();

// Gives `values` with `fill` in its last places along `axis`.
NodeId without_tail(Patch& patch, NodeId values, std::size_t axis, double fill) {
  const Shape shape = patch.shape_of(values);
  Shape column(shape.size() - axis, 1);
  column.front() = shape[axis];
  const NodeId index = patch.add(Op::reshape, {patch.add(Op::arange, {}, {shape[axis]})}, column);
  const NodeId end = patch.constant(static_cast<double>(shape[axis] - tail_length));
  const NodeId is_kept = patch.add(Op::less, {index, end}, column);
  return patch.add(Op::where, {is_kept, values, patch.constant(fill)}, shape);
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
    const ir::Strided everywhere{0, Shape(shape.size(), 0)};
    const NodeId spread = patch.add(Op::view, {patch.constant(0)}, shape, everywhere);
    return patch.add(Op::cast, {spread}, shape, patch.node().attributes);
  };
  faults.push_back({"zeros", "every output is zero", replaced(program, stores, zeros)});

  const Replacer truncate = [](Patch& patch) {
    Node store = patch.node();
    store.conversion().rounding = Rounding::zero;
    return patch.add(store);
  };
  faults.push_back(
      {"truncating_store", "the store rounds toward zero", replaced(program, stores, truncate)});

  const Replacer stop_short = [](Patch& patch) {
    Node store = patch.node();
    const Shape shape = patch.shape_of(store.operands[0]);
    if (!shape.empty() && shape.back() > tail_length) {
      store.operands[0] = without_tail(patch, store.operands[0], shape.size() - 1, 0);
    }
    return patch.add(store);
  };
  faults.push_back({"lost_tail",
                    fmt::format("the last {} outputs of each row are zero", tail_length),
                    replaced(program, stores, stop_short)});
}

// Scans and scatters are left out, since their last terms reach only a few results.
bool sums_whole_lines(const Node& node) {
  const ir::OpTraits traits = node.traits();
  return traits.accumulates && traits.category != ir::OpClass::scan &&
         traits.category != ir::OpClass::scattering;
}

std::size_t reduced_axis(const Node& node, const Shape& operand) {
  return node.op == Op::matmul ? operand.size() - 1 : static_cast<std::size_t>(node.axis());
}

NodeId lose_tail(Patch& patch) {
  Node node = patch.node();
  const NodeId x = node.operands[0];
  const Shape full = patch.shape_of(x);
  const std::size_t axis = reduced_axis(node, full);
  Shape reduced = full;
  reduced[axis] = 1;

  if (node.op == Op::var) {
    const NodeId centred =
        patch.add(Op::subtract, {x, patch.add(Op::mean, {x}, reduced, node.attributes)}, full);
    const NodeId squares = patch.add(Op::multiply, {centred, centred}, full);
    return patch.add(Op::mean, {without_tail(patch, squares, axis, 0)}, reduced, node.attributes);
  }
  if (node.op == Op::softmax || node.op == Op::log_softmax) {
    const NodeId kept = without_tail(patch, x, axis, -infinity);
    const NodeId log = patch.add(
        Op::subtract, {x, patch.add(Op::logsumexp, {kept}, reduced, node.attributes)}, full);
    return node.op == Op::softmax ? patch.add(Op::function, {log}, full, ir::Function::exp) : log;
  }
  node.operands[0] = without_tail(patch, x, axis, node.traits().takes_logits ? -infinity : 0);
  return patch.add(node);
}

// Gives the format that a careless kernel would keep an intermediate in: that of its own tensors.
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
  const bool stands_out = !node.name.empty() || node.op == Op::function || sums_whole_lines(node);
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
    if (sums_whole_lines(node) && reductions.size() < max_sites) {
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
  for (const NodeId id : intermediates) {
    faults.push_back(
        {"narrow_intermediate",
         fmt::format("{} is rounded to {}", site_of(program.nodes[id]), name_of(narrow)),
         ir::with_cast_after(program, id, narrow)});
  }
  return faults;
}

}  // namespace numoracle::check
