#include "ir/rewrite.hpp"

#include "ir/verify.hpp"

namespace numoracle::ir {
namespace {

void renumber(std::vector<NodeId>& operands, const std::vector<NodeId>& new_ids) {
  for (NodeId& operand : operands) {
    operand = new_ids[operand];
  }
}

}  // namespace

NodeId Patch::add(Node node) {
  nodes_.push_back(std::move(node));
  return static_cast<NodeId>(nodes_.size() - 1);
}

NodeId Patch::add(Op op, std::vector<NodeId> operands, Shape shape, Attributes attributes) {
  Node node = node_;
  node.op = op;
  node.attributes = std::move(attributes);
  node.operands = std::move(operands);
  node.shape = std::move(shape);
  return add(std::move(node));
}

Program replaced(const Program& program, const std::set<NodeId>& targets, const Replacer& replace) {
  Program result{program.file, {}, program.inputs, program.outputs, program.origins};
  std::vector<NodeId> new_ids;
  for (Node node : program.nodes) {
    renumber(node.operands, new_ids);
    Patch patch(result.nodes, node);
    const bool is_target = targets.contains(static_cast<NodeId>(new_ids.size()));
    new_ids.push_back(is_target ? replace(patch) : patch.add(node));
  }
  // An input's port stays with its leaf, whatever now stands between the leaf and its readers.
  for (NodeId id = 0; id < std::ssize(result.nodes); ++id) {
    if (result.nodes[id].op == Op::input) {
      result.inputs.at(result.nodes[id].as<PortIndex>().index).node = id;
    }
  }
  for (Port& output : result.outputs) {
    output.node = new_ids[output.node];
  }
  verify(result);
  return result;
}

Program with_cast_after(const Program& program, NodeId id, Format format) {
  return replaced(program, {id}, [format](Patch& patch) {
    return patch.add(Op::cast, {patch.add(patch.node())}, patch.node().shape,
                     Cast{default_conversion(format)});
  });
}

Program accuracy_only(Program program) {
  for (Node& node : program.nodes) {
    if (node.op == Op::maybe || (node.op == Op::cast && !node.as<Cast>().structural)) {
      node.op = Op::allow;
    }
  }
  verify(program);
  return program;
}

Program without_unused(Program program) {
  std::vector<bool> is_used(program.nodes.size(), false);
  for (const auto* ports : {&program.inputs, &program.outputs}) {
    for (const Port& port : *ports) {
      is_used[port.node] = true;
    }
  }
  for (std::size_t id = is_used.size(); id-- > 0;) {
    for (const NodeId operand : program.nodes[id].operands) {
      is_used[operand] = is_used[operand] || is_used[id];
    }
  }
  std::vector<NodeId> new_ids(is_used.size());
  std::vector<Node> kept;
  for (std::size_t id = 0; id < is_used.size(); ++id) {
    if (is_used[id]) {
      new_ids[id] = static_cast<NodeId>(kept.size());
      kept.push_back(std::move(program.nodes[id]));
      renumber(kept.back().operands, new_ids);
    }
  }
  program.nodes = std::move(kept);
  for (auto* ports : {&program.inputs, &program.outputs}) {
    for (Port& port : *ports) {
      port.node = new_ids[port.node];
    }
  }
  verify(program);
  return program;
}

}  // namespace numoracle::ir
