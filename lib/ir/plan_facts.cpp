#include "ir/plan_facts.hpp"

#include <algorithm>

namespace numoracle::ir {
namespace {

bool fixes_an_order(const Program& program, const Node& node) {
  if (const auto* product = std::get_if<Contraction>(&node.attributes)) {
    return product->order != Order::any;
  }
  const auto adds = [](const Node& step) {
    return step.rounds() && (step.op == Op::add || step.op == Op::fma);
  };
  return adds(node) &&
         std::ranges::any_of(node.operands, [&](NodeId id) { return adds(program.nodes[id]); });
}

}  // namespace

PlanFacts plan_facts(const Program& program) {
  PlanFacts facts;
  std::vector<Format> precisions;
  bool any_precise = false;
  for (NodeId id = 0; id < std::ssize(program.nodes); ++id) {
    const Node& node = program.nodes[id];
    if (node.rounds()) {
      precisions.push_back(node.precision);
      (node.math == Math::fast ? facts.any_fast_math : any_precise) = true;
    }
    if (node.rounds() && node.traits().accumulates) {
      precisions.push_back(node.accumulation().format);
      facts.free_sums = true;
    }
    const auto is_product = [&](NodeId operand) {
      return program.nodes[operand].op == Op::multiply;
    };
    if (node.op == Op::multiply && std::ranges::any_of(node.operands, is_product)) {
      facts.product_chain = true;
    }
    if (node.op == Op::cast) {
      const Format format = node.conversion().format;
      if (!program.is_store(id)) {
        facts.casts.push_back(format);
      }
      facts.quantizes = facts.quantizes || (info(format).bytes == 1 && format != Format::boolean);
    }
  }
  facts.free_sums = facts.free_sums && std::ranges::none_of(program.nodes, [&](const Node& node) {
                      return fixes_an_order(program, node);
                    });
  facts.fast_math = facts.any_fast_math && !any_precise;
  if (!precisions.empty()) {
    facts.widest_precision =
        std::ranges::max(precisions, {}, [](Format format) { return info(format).precision; });
  }
  return facts;
}

}  // namespace numoracle::ir
