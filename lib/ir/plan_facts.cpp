// Reads from a reference the few facts that decide which edits it permits.
#include "ir/plan_facts.hpp"

#include <algorithm>

namespace numoracle::ir {
namespace {

bool rounds(const Node& node) {
  switch (node.op) {
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::divide:
    case Op::power:
    case Op::fma:
    case Op::function:
    case Op::sum:
    case Op::mean:
    case Op::var:
    case Op::logsumexp:
    case Op::softmax:
    case Op::log_softmax:
    case Op::cumsum:
    case Op::matmul:
      return info(node.precision).is_float;
    default:
      return false;
  }
}

bool accumulates(const Node& node) {
  return node.op == Op::sum || node.op == Op::mean || node.op == Op::var || node.op == Op::cumsum ||
         node.op == Op::matmul;
}

}  // namespace

PlanFacts plan_facts(const Program& program) {
  PlanFacts facts;
  std::vector<Format> precisions;
  bool any_precise = false;
  for (std::size_t id = 0; id < program.nodes.size(); ++id) {
    const Node& node = program.nodes[id];
    if (rounds(node)) {
      precisions.push_back(node.precision);
      (node.math == Math::fast ? facts.any_fast_math : any_precise) = true;
    }
    if (rounds(node) && accumulates(node)) {
      precisions.push_back(node.accumulator);
    }
    const auto is_product = [&](NodeId operand) {
      return program.nodes[operand].op == Op::multiply;
    };
    if (node.op == Op::multiply && std::ranges::any_of(node.operands, is_product)) {
      facts.product_chain = true;
    }
    if (node.op == Op::cast) {
      const Format format = node.conversion.format;
      const auto stores = [&](const Port& output) {
        return static_cast<std::size_t>(output.node) == id;
      };
      if (std::ranges::none_of(program.outputs, stores)) {
        facts.casts.push_back(format);
      }
      facts.quantizes = facts.quantizes || (info(format).bytes == 1 && format != Format::boolean);
    }
  }
  facts.fast_math = facts.any_fast_math && !any_precise;
  if (!precisions.empty()) {
    facts.widest_precision =
        std::ranges::max(precisions, {}, [](Format format) { return info(format).precision; });
  }
  return facts;
}

}  // namespace numoracle::ir
