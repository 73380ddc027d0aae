// Makes one program of another. Each result has passed verify().
#pragma once

#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "ir/program.hpp"

namespace numoracle::ir {

// Appends the nodes that stand in for one node of a program. They take its place in the text, its
// name and its precision.
class Patch {
 public:
  Patch(std::vector<Node>& nodes, Node node) : nodes_(nodes), node_(std::move(node)) {}

  // The node that is being replaced. Its operands are already those of the new program.
  const Node& node() const { return node_; }
  Shape shape_of(NodeId id) const { return nodes_[id].shape; }

  NodeId add(Node node);
  NodeId add(Op op, std::vector<NodeId> operands, Shape shape, Attributes attributes = {});
  NodeId constant(double value) { return add(Op::constant, {}, {}, Literal{value}); }

 private:
  std::vector<Node>& nodes_;
  Node node_;
};

// Returns the node that the readers of the replaced one are to read.
using Replacer = std::function<NodeId(Patch&)>;

Program replaced(const Program& program, const std::set<NodeId>& targets, const Replacer& replace);

// The program in which every reader of one node gets its value rounded to `format`.
Program with_cast_after(const Program& program, NodeId id, Format format);

// The program with each written `cast` and `maybe` read as `allow`. Structural casts still round.
Program accuracy_only(Program program);

// The program with only its inputs and what its outputs depend on.
Program without_unused(Program program);

}  // namespace numoracle::ir
