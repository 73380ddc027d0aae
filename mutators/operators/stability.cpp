// Faults of stability: a step goes missing that ordinary inputs do not need.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "mutators/operators/operator.hpp"
#include "support/text.hpp"

namespace numoracle::mutators {
namespace {

// The `a - b` of exp(a - b) or exp2((a - b) * c); null if the node has another form.
const SyntaxNode* shifted_exponent(const SyntaxNode& node) {
  if (!is_math(node, {"exp", "exp2"}) || !node.is_wide()) {
    return nullptr;
  }
  const SyntaxNode* exponent = &origin(node[0]);
  if (exponent->is(Kind::binary, {"*"})) {
    const SyntaxNode& left = origin((*exponent)[0]);
    exponent = left.is(Kind::binary, {"-"}) ? &left : &origin((*exponent)[1]);
  }
  return exponent->is(Kind::binary, {"-"}) && !(*exponent)[1].constant ? exponent : nullptr;
}

// Takes the maximum as 0 throughout its function, which leaves the formula right on paper.
void drop_maximum(const SyntaxNode& node, Proposals& out) {
  const SyntaxNode* difference = shifted_exponent(node);
  if (difference == nullptr || !(*difference)[1].is_read) {
    return;
  }
  const SyntaxNode& maximum = (*difference)[1];
  Change change;
  for (const SyntaxNode* other : subtree(root_of(node))) {
    if (other->is_read && other->declaration == maximum.declaration && same_text(*other, maximum)) {
      change.replace(*other, literal_like(*other, 0));
    }
  }
  if (!change.replacements().empty()) {
    out.add(*difference, "take " + quote(maximum) + " as 0", change);
  }
}

void drop_max_subtraction(const SyntaxNode& node, Proposals& out) {
  if (const SyntaxNode* difference = shifted_exponent(node)) {
    out.add(*difference, fmt::format("do not subtract {} here", quote((*difference)[1])),
            Change().replace(*difference, "$0", {&(*difference)[0]}));
  }
}

bool is_factor(const SyntaxNode& node) {
  return node.parent->is(Kind::binary, {"*"}) || node.parent->is(Kind::assignment, {"*="}) ||
         (is_math(*node.parent, {"fma"}) && &node != node.parent->children.back());
}

// A rescale is exp(old - new) as a factor, where `old` is a stored maximum and not an element.
void drop_rescale(const SyntaxNode& node, Proposals& out) {
  const SyntaxNode* difference = shifted_exponent(node);
  if (difference == nullptr || !(*difference)[0].is_read) {
    return;
  }
  const std::string description = "do not rescale by " + quote(node);
  const SyntaxNode* holder = node.parent->is(Kind::conditional) ? node.parent->parent : node.parent;
  if (is_factor(node)) {
    out.add(node, description, Change().replace(node, literal_like(node, 1)));
  } else if (holder->is(Kind::declaration)) {
    for (const SyntaxNode* use : holder->uses) {
      if (use->is_read && is_factor(*use)) {
        out.add(*use, description, Change().replace(*use, literal_like(*use, 1)));
      }
    }
  }
}

// A function that is singular, or loses its domain, at an argument of 0.
bool is_guarded_argument(const SyntaxNode& node) {
  const SyntaxNode& parent = *node.parent;
  return is_math(parent, {"sqrt", "rsqrt", "log", "log2"}) ||
         (parent.is(Kind::binary, {"/"}) && &parent[1] == &node);
}

// A term or a floor that is a small constant or is named as an epsilon; or a kernel's parameter
// that is added just before a singular function.
bool is_epsilon(const SyntaxNode& node) {
  if (!node.is_wide() || node.part != Part::operand || node.parent == nullptr) {
    return false;
  }
  const SyntaxNode& parent = *node.parent;
  const bool added = parent.is(Kind::binary, {"+"}) ||
                     (is_math(parent, {"fma"}) && &node == parent.children.back());
  if (parent.constant || (!added && !is_math(parent, {"max"}))) {
    return false;
  }
  if (const std::optional<double> value = known_value(node)) {
    return *value > 0 && *value <= 1e-3;
  }
  const SyntaxNode& value = without_conversions(node);
  if (!value.is(Kind::variable) && !value.is(Kind::member)) {
    return false;
  }
  const std::string name = lower_case(value.name);
  const bool named = name.starts_with("eps") || name.find("_eps") != name.npos ||
                     name.find("epsilon") != name.npos;
  return named || (value.storage == Storage::kernel_parameter && is_guarded_argument(parent));
}

void drop_epsilon(const SyntaxNode& node, Proposals& out) {
  if (is_epsilon(node) && !is_math(*node.parent, {"max"})) {
    out.add(node, "leave out " + quote(node), Change().replace(node, literal_like(node, 0)));
  }
}

void scale_epsilon(const SyntaxNode& node, Proposals& out) {
  if (!is_epsilon(node)) {
    return;
  }
  for (const double factor : {10.0, 2.0, 0.1}) {
    out.add(node, fmt::format("multiply {} by {}", quote(node), factor),
            Change().wrap(node, fmt::format("(@ * {})", literal_like(node, factor))));
  }
}

void move_epsilon(const SyntaxNode& node, Proposals& out) {
  if (!is_epsilon(node) || !node.parent->is(Kind::binary)) {
    return;
  }
  const SyntaxNode& sum = *node.parent;
  const SyntaxNode& rest = sibling(node);
  if (is_math(*sum.parent, {"sqrt", "rsqrt"})) {
    const bool inverse = math_name(*sum.parent) == "rsqrt";
    const char* pattern = inverse ? "(1.0f / (sqrtf($0) + $1))" : "(sqrtf($0) + $1)";
    out.add(*sum.parent, "add " + quote(node) + " after the square root",
            Change().replace(*sum.parent, pattern, {&rest, &node}));
    out.add(sum, "use " + quote(node) + " as a floor in place of a term",
            Change().replace(sum, "fmaxf($0, $1)", {&rest, &node}));
  } else if (is_math(rest, {"sqrt"})) {
    out.add(sum, "add " + quote(node) + " before the square root",
            Change().replace(sum, "sqrtf($0 + $1)", {&rest[0], &node}));
  }
}

// A value that is the same for every element: a constant, a kernel's parameter or an epsilon.
bool is_limit(const SyntaxNode& node) {
  const SyntaxNode& value = node.is(Kind::unary, {"-"}) ? origin(node[0]) : origin(node);
  return known_value(node) || value.storage == Storage::kernel_parameter || is_epsilon(node);
}

void drop_clamp(const SyntaxNode& node, Proposals& out) {
  if (!is_math(node, {"min", "max"}) || node.children.size() != 2 || node.constant) {
    return;
  }
  for (const SyntaxNode* limit : node.children) {
    if (is_limit(*limit)) {
      out.add(node, fmt::format("do not limit {} to {}", quote(sibling(*limit)), quote(*limit)),
              Change().replace(node, "$0", {&sibling(*limit)}));
    }
  }
}

// A test for a special value, such as `x == -inf`, `total > 0` or `isnan(x)`.
bool is_guard(const SyntaxNode& node) {
  if (node.is(Kind::call, {"isnan", "isinf", "isfinite", "__isnanf", "__isinff"})) {
    return true;
  }
  return node.is(Kind::binary, {"==", "!=", "<", "<=", ">", ">="}) && node[0].is_real() &&
         (is_limit(node[0]) || is_limit(node[1]));
}

void drop_guard(const SyntaxNode& node, Proposals& out) {
  if (!is_guard(node) || node.constant || node.parent->is(Kind::loop)) {
    return;
  }
  for (const char* outcome : {"true", "false"}) {
    out.add(node, fmt::format("take {} as {}", quote(node), outcome),
            Change().replace(node, outcome));
  }
}

void reduction_start(const SyntaxNode& node, Proposals& out) {
  if (!node.is(Kind::declaration) || !node.is_wide() || node.children.empty()) {
    return;
  }
  const std::optional<double> start = known_value(node[0]);
  const auto in_loop = [](const SyntaxNode* use) {
    return is_assigned(*use) && enclosing(*use, Kind::loop) != nullptr;
  };
  if (!start || std::none_of(node.uses.begin(), node.uses.end(), in_loop)) {
    return;
  }
  // A start at 0 is a sum's or a magnitude's; any other is taken for an extreme's.
  const std::vector<double> others = *start == 0 ? std::vector{1.0, 1e-3}
                                     : std::abs(*start) < 1
                                         ? std::vector{0.0}
                                         : std::vector{0.0, std::copysign(1e4, *start)};
  for (const double other : others) {
    if (other != *start) {
      out.add(node[0], fmt::format("start {} at {}", quote(node), other),
              Change().replace(node[0], literal_like(node, other)));
    }
  }
}

constexpr Operator stability_table[] = {
    {"drop_maximum", "Takes a softmax's maximum as 0 throughout a function", drop_maximum},
    {"drop_max_subtraction", "Does not subtract the maximum in one exponent", drop_max_subtraction},
    {"drop_rescale", "Does not rescale a running sum when its maximum rises", drop_rescale},
    {"drop_epsilon", "Leaves out an epsilon", drop_epsilon},
    {"scale_epsilon", "Multiplies an epsilon by 10, 2 or 0.1", scale_epsilon},
    {"move_epsilon", "Moves an epsilon across a square root, or makes it a floor", move_epsilon},
    {"drop_clamp", "Leaves out a clamp or a floor", drop_clamp},
    {"drop_guard", "Takes a test for a special value as always true or always false", drop_guard},
    {"reduction_start", "Starts a sum or a maximum at another value", reduction_start},
};

}  // namespace

Family stability_family() {
  return {"stability", edit::Role::mutant, stability_table};
}

}  // namespace numoracle::mutators
