#include "reference/joins.hpp"

#include <vector>

#include "ir/rewrite.hpp"

namespace numoracle::reference {

ir::Program with_flat_joins(ir::Program program) {
  std::vector<ir::Node>& nodes = program.nodes;
  std::vector<int> readers(nodes.size());
  for (const ir::Node& node : nodes) {
    for (const ir::NodeId operand : node.operands) {
      ++readers[operand];
    }
  }
  // The last concat of a chain comes first, and takes in all the others.
  std::vector<bool> is_merged(nodes.size());
  bool has_merged = false;
  for (std::size_t id = nodes.size(); id-- > 0;) {
    ir::Node& node = nodes[id];
    if (node.op != ir::Op::concat || is_merged[id]) {
      continue;
    }
    std::vector<ir::NodeId> pending(node.operands.rbegin(), node.operands.rend());
    node.operands.clear();
    while (!pending.empty()) {
      const ir::NodeId next = pending.back();
      const ir::Node& part = nodes[next];
      pending.pop_back();
      if (part.op == ir::Op::concat && readers[next] == 1 && part.axis() == node.axis() &&
          part.precision == node.precision) {
        pending.insert(pending.end(), part.operands.rbegin(), part.operands.rend());
        is_merged[next] = has_merged = true;
      } else {
        node.operands.push_back(next);
      }
    }
  }
  return has_merged ? ir::without_unused(std::move(program)) : std::move(program);
}

}  // namespace numoracle::reference
