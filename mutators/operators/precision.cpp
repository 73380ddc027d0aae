// Faults of precision: a value that passes through a narrower format than the plan's, or that
// misses a rounding which the plan requires.
#include <fmt/core.h>

#include <algorithm>

#include "mutators/operators/operator.hpp"

namespace numoracle::mutators {
namespace {

constexpr Format half_formats[] = {Format::bf16, Format::f16};

bool is_arithmetic(const SyntaxNode& node) {
  return node.is(Kind::binary, {"+", "-", "*", "/"});
}

bool is_compound(const SyntaxNode& node) {
  return node.is(Kind::assignment, {"+=", "-=", "*=", "/="}) && is_pure(node[0]);
}

// Rounds an expression, or the value that an assignment stores.
Change rounded(const SyntaxNode& node, Format format) {
  if (node.implicit && node[0].is_integer()) {
    return Change().wrap(node, fmt::format("numoracle::{}::nearest(float(@))", name_of(format)));
  }
  if (!node.is(Kind::assignment)) {
    return Change().wrap(node, rounding(format));
  }
  if (node.name == "=") {
    return Change().wrap(node[1], rounding(format));
  }
  const std::string pattern =
      fmt::format("numoracle::{}::nearest($0 {} @)", name_of(format), node.name[0]);
  return Change().rename(node, "=").wrap(node[1], pattern, {&node[0]});
}

void narrow(const SyntaxNode& node, const std::string& what, Proposals& out) {
  for (const Format format : half_formats) {
    out.add_rounding(format, node, fmt::format("{} in {}", what, name_of(format)),
                     rounded(node, format));
  }
}

// The variable whose element or member this is.
const SyntaxNode& base_of(const SyntaxNode& node) {
  const SyntaxNode* base = &node;
  while (!base->children.empty() &&
         (base->is(Kind::subscript) || base->is(Kind::member) || base->is(Kind::unary, {"*"}))) {
    base = base->children.front();
  }
  return *base;
}

// Whether the node yields an f32 value that no other site has already yielded.
bool is_intermediate(const SyntaxNode& node) {
  if (!node.is_wide() || node.constant) {
    return false;
  }
  if (node.is(Kind::assignment)) {
    return is_compound(node) && !is_accumulation(node);
  }
  // Rounding just before a conversion is the conversion family's round_twice.
  if (node.part != Part::operand || is_narrowing(*node.parent)) {
    return false;
  }
  if (node.is(Kind::call)) {
    return !is_shuffle(node) &&
           !is_math(node, {"max", "min", "abs", "floor", "ceil", "rint", "round", "trunc"});
  }
  if (node.is(Kind::conversion)) {
    return node[0].is_integer();
  }
  const SyntaxNode& base = base_of(node);
  const bool from_memory = &base != &node && base.type.kind == ValueType::Class::pointer &&
                           base.storage != Storage::shared;
  return is_arithmetic(node) ||
         (node.is_read && (from_memory || base.storage == Storage::kernel_parameter));
}

template <Format format>
void round_through(const SyntaxNode& node, Proposals& out) {
  if (is_intermediate(node)) {
    out.add_rounding(format, node, fmt::format("round {} through {}", quote(node), name_of(format)),
                     rounded(node, format));
  }
}

// The accumulators of a tensor-core step: a wmma fragment, or the "+f" and "=f" operands of `mma`.
void narrow_fragment(const SyntaxNode& node, Format format, Proposals& out) {
  const std::string description =
      fmt::format("keep the tensor-core accumulator in {}", name_of(format));
  if (node.is(Kind::call, {"mma_sync"}) && node.is_library && is_pure(node[0])) {
    const auto pattern = fmt::format("(@, numoracle::{}::narrow_each($0.x))", name_of(format));
    out.add(node, description, Change().wrap(node, pattern, {&node[0]}));
  }
  if (node.is(Kind::assembly) && node.span.text().find("mma.sync") != std::string::npos) {
    std::string steps;
    for (const SyntaxNode* operand : node.children) {
      if (operand->is_f32() && !operand->is_read && !operand->constant && operand->editable) {
        steps += fmt::format(" {0} = numoracle::{1}::nearest({0});", operand->span.text(),
                             name_of(format));
      }
    }
    if (!steps.empty()) {
      out.add(node, description, Change().wrap(node, "do { @;" + steps + " } while (false)"));
    }
  }
}

void narrow_accumulator(const SyntaxNode& node, Proposals& out) {
  if (is_accumulation(node) && node.is_wide() && is_pure(node[0])) {
    narrow(node, "accumulate " + quote(node[0]), out);
  }
  for (const Format format : half_formats) {
    out.departing(edit::AddedRounding{format}, [&] { narrow_fragment(node, format, out); });
  }
}

void narrow_shuffle(const SyntaxNode& node, Proposals& out) {
  if (is_shuffle(node) && node.is_wide()) {
    narrow(node, "exchange " + quote(node), out);
  }
}

void narrow_shared(const SyntaxNode& node, Proposals& out) {
  if (node.is(Kind::assignment, {"="}) && node.is_wide() && !node[1].constant &&
      base_of(node[0]).storage == Storage::shared) {
    narrow(node, "keep " + quote(node[0]), out);
  }
}

void narrow_atomic(const SyntaxNode& node, Proposals& out) {
  if (node.is(Kind::call, {"atomicAdd"}) && node.is_library && node[1].is_wide()) {
    narrow(node[1], "hand on " + quote(node[1]), out);
  }
}

// The 16-bit format that the node's value was widened from, if it was.
std::optional<Format> widened_from(const SyntaxNode& node) {
  if (is_widening(node)) {
    return node[0].type.format;
  }
  const bool set_once = &origin(node) != &node && node.declaration != nullptr;
  return set_once ? widened_from((*node.declaration)[0]) : std::nullopt;
}

// Without its casts, an operation on two 16-bit values would round to their format.
void drop_widening(const SyntaxNode& node, Proposals& out) {
  if (node.is(Kind::conversion) && !node.implicit && !node.constant && node[0].is_f32() &&
      node.type.format == Format::f64 && node.is_wide()) {
    out.add_rounding(Format::f32, node, "leave " + quote(node[0]) + " in f32",
                     Change().replace(node, "$0", {&node[0]}));
  }
  if (!is_arithmetic(node) || !is_intermediate(node)) {
    return;
  }
  const std::optional<Format> format = widened_from(node[0]);
  if (format && format == widened_from(node[1]) && info(*format).bytes == 2) {
    out.add_rounding(*format, node, fmt::format("compute {} in {}", quote(node), name_of(*format)),
                     rounded(node, *format));
  }
}

// `T n = T(value); ... float(n)` becomes `... value`.
void drop_stored_cast(const SyntaxNode& cast, const std::string& description, Proposals& out) {
  const SyntaxNode& declaration = *cast.parent;
  const SyntaxNode& statement = *declaration.parent;
  if (statement.part != Part::statement || !statement.parent->is(Kind::block) ||
      statement.children.size() != 1) {
    return;
  }
  const std::string unrounded = declaration.name + "_unrounded";
  Change change;
  change.insert_before(statement, "const float " + unrounded + " = $0; ", {&cast[0]});
  change.replace(cast[0], unrounded);
  bool widened = false;
  for (const SyntaxNode* use : declaration.uses) {
    if (is_assigned(*use)) {
      return;
    }
    if (is_widening(*use->parent)) {
      change.replace(*use->parent, unrounded);
      widened = true;
    }
  }
  if (widened) {
    out.add(cast, description, change);
  }
}

void omit_narrowing(const SyntaxNode& node, Proposals& out) {
  const std::string description =
      fmt::format("do not round {} to {}", quote(node[0]), name_of(node.type.format));
  const SyntaxNode& parent = *node.parent;
  if (is_widening(parent)) {
    out.add(node, description, Change().replace(parent, "$0", {&node[0]}));
  } else if (parent.is(Kind::declaration)) {
    drop_stored_cast(node, description, out);
  } else if (is_arithmetic(parent) && parent.type == node.type && !node.implicit) {
    const std::string pattern = fmt::format("decltype($0)(float($1) {} float($2))", parent.name);
    const SyntaxNode& left = &parent[0] == &node ? node[0] : parent[0];
    const SyntaxNode& right = &parent[1] == &node ? node[0] : parent[1];
    out.add(node, description, Change().replace(parent, pattern, {&node, &left, &right}));
  }
}

void drop_cast(const SyntaxNode& node, Proposals& out) {
  if (is_narrowing(node) && node.type.lanes == 1 && !node.constant) {
    out.departing(edit::OmittedCast{node.type.format}, [&] { omit_narrowing(node, out); });
  }
}

constexpr Operator precision_table[] = {
    {"narrow_accumulator", "Keeps a running sum or a tensor-core accumulator in bf16 or f16",
     narrow_accumulator},
    {"narrow_shuffle", "Exchanges a value between lanes in bf16 or f16", narrow_shuffle},
    {"narrow_shared", "Keeps a partial result in shared memory in bf16 or f16", narrow_shared},
    {"narrow_atomic", "Hands a partial sum to `atomicAdd` in bf16 or f16", narrow_atomic},
    {"drop_widening", "Computes in the operands' own format, as if they had not been widened",
     drop_widening},
    {"drop_cast", "Leaves out a rounding to a format that the plan casts to", drop_cast},
    {"round_bf16", "Rounds an intermediate through bf16", round_through<Format::bf16>},
    {"round_f16", "Rounds an intermediate through f16", round_through<Format::f16>},
    {"round_tf32", "Rounds an intermediate through tf32", round_through<Format::tf32>},
};

}  // namespace

Family precision_family() {
  return {"precision", edit::Role::mutant, precision_table};
}

}  // namespace numoracle::mutators
