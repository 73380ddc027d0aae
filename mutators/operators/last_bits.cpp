#include "mutators/operators/last_bits.hpp"

#include <algorithm>
#include <set>
#include <vector>

namespace numoracle::mutators {
namespace {

// Whether any of the values may reach such a step, through real arithmetic and local variables.
bool may_reach(const std::vector<const SyntaxNode*>& values, bool (*is_sought)(const SyntaxNode&)) {
  std::vector<const SyntaxNode*> pending(values.size());
  std::ranges::transform(values, pending.begin(), &SyntaxNode::parent);
  std::set<const SyntaxNode*> seen;
  while (!pending.empty()) {
    const SyntaxNode& step = *pending.back();
    pending.pop_back();
    if (!seen.insert(&step).second) {
      continue;
    }
    if (is_sought(step)) {
      return true;
    }
    if (step.is(Kind::declaration)) {
      for (const SyntaxNode* use : step.uses) {
        pending.push_back(use->parent);
      }
    } else if (step.part == Part::operand && step.is_real() && step.parent != nullptr) {
      pending.push_back(step.parent);
    }
  }
  return false;
}

// Such a step turns a last bit into a whole unit, as when an index is computed in floating point,
// or two values are tested for equality. A plan does not describe that arithmetic.
bool makes_integer(const SyntaxNode& step) {
  return step.is_integer() || step.is(Kind::binary, {"==", "!="}) ||
         is_math(step, {"floor", "ceil", "trunc", "rint", "round"});
}

bool ranks(const SyntaxNode& step) {
  return is_math(step, {"max", "min"}) || step.is(Kind::binary, {"<", ">", "<=", ">=", "==", "!="});
}

// A softmax may compute `x / t` once for its maximum and again for its terms. The plan has one
// value there, so the two must round alike.
bool has_ranked_twin(const SyntaxNode& node) {
  if (!node.is(Kind::binary, {"*", "/"})) {
    return false;
  }
  std::vector<const SyntaxNode*> alike = subtree(root_of(node));
  std::erase_if(alike, [&](const SyntaxNode* other) {
    return !other->is(Kind::binary, {node.name}) || !other->is_real() ||
           !same_text((*other)[1], node[1]);
  });
  return alike.size() > 1 && may_reach(alike, ranks);
}

}  // namespace

// A quantizer's plan fixes how its scale and codes are computed, to the last bit.
bool may_round_otherwise(const SyntaxNode& node, const Proposals& out) {
  return !out.plan.quantizes && !may_reach({&node}, makes_integer) && !has_ranked_twin(node);
}

}  // namespace numoracle::mutators
