#include "ir/program.hpp"

#include <algorithm>

namespace numoracle::ir {

int Node::axis() const {
  if (const auto* fold = std::get_if<Fold>(&attributes)) {
    return fold->axis;
  }
  const auto* ranking = std::get_if<Ranking>(&attributes);
  return ranking != nullptr ? ranking->axis : as<Along>().axis;
}

const Accumulation& Node::accumulation() const {
  const auto* fold = std::get_if<Fold>(&attributes);
  return fold != nullptr ? fold->accumulation : as<Contraction>().accumulation;
}

Accumulation& Node::accumulation() {
  auto* fold = std::get_if<Fold>(&attributes);
  return fold != nullptr ? fold->accumulation : as<Contraction>().accumulation;
}

std::string_view name_of(const Node& node) {
  return node.op == Op::function ? traits_of(node.as<Function>()).name : node.traits().name;
}

bool Program::is_store(NodeId id) const {
  return std::ranges::count(outputs, id, &Port::node) > 0;
}

std::string place_of(const Program& program, int line) {
  const bool is_traced = program.origins != nullptr && program.origins->contains(line);
  return is_traced ? program.origins->at(line) : "line " + std::to_string(line);
}

}  // namespace numoracle::ir
