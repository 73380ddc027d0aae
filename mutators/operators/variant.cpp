// Edits that keep a kernel conforming. Each uses one liberty that every plan grants, or that this
// plan does, and stands back wherever it cannot tell that the liberty applies.
#include <fmt/core.h>

#include <algorithm>

#include "mutators/operators/last_bits.hpp"
#include "mutators/operators/operator.hpp"
#include "mutators/operators/reordering.hpp"

namespace numoracle::mutators {
namespace {

bool is_operation(const SyntaxNode& node, std::initializer_list<std::string_view> variant_table) {
  return node.is(Kind::binary, variant_table) && node.is_f32() && !node.constant;
}

void commute(const SyntaxNode& node, Proposals& out) {
  if (is_operation(node, {"+", "*"}) && is_pure(node) && !same_text(node[0], node[1])) {
    out.add(node, "swap the operands of " + quote(node),
            Change().replace(node, "($1 " + node.name + " $0)", {&node[0], &node[1]}));
  }
}

// A quotient, an exponential or a helper's result may be half of what the plan calls `softmax` or
// `sigmoid`. The plan has no product there to associate, and the halves can underflow apart.
bool is_plain_factor(const SyntaxNode& node) {
  const SyntaxNode& value = origin(node);
  if (value.is(Kind::binary, {"*"})) {
    return is_plain_factor(value[0]) && is_plain_factor(value[1]);
  }
  return !value.is(Kind::binary, {"/"}) && !value.is(Kind::conditional) &&
         (!value.is(Kind::call) || is_math(value, {"rsqrt", "sqrt"}));
}

void reassociate(const SyntaxNode& node, Proposals& out) {
  // With an implicit conversion on both, the new inner product would not be one of floats.
  if (out.plan.product_chain && is_operation(node, {"*"}) && is_operation(node[0], {"*"}) &&
      !node[0][1].implicit && !node[1].implicit && is_pure(node) && is_plain_factor(node) &&
      may_round_otherwise(node, out)) {
    out.add(node, "multiply " + quote(node) + " from the right",
            Change().replace(node, "($0 * ($1 * $2))", {&node[0][0], &node[0][1], &node[1]}));
  }
}

void explicit_fma(const SyntaxNode& node, Proposals& out) {
  if (out.has_flag("fmad=false") || !node.is_f32()) {
    return;
  }
  if (node.is(Kind::assignment, {"+="}) && is_operation(node[1], {"*"}) && is_pure(node[0]) &&
      is_pure(node[1])) {
    out.add(node, "fuse " + quote(node),
            Change().replace(node, "$0 = fmaf($1, $2, $0)", {&node[0], &node[1][0], &node[1][1]}));
  }
  if (!is_operation(node, {"+", "-"}) || !is_pure(node) || !may_round_otherwise(node, out)) {
    return;
  }
  for (const SyntaxNode* product : node.children) {
    if (!is_operation(*product, {"*"})) {
      continue;
    }
    const char* pattern = node.name == "+"      ? "fmaf($0, $1, $2)"
                          : product == &node[0] ? "fmaf($0, $1, -float($2))"
                                                : "fmaf(-float($0), $1, $2)";
    out.add(*product, "fuse " + quote(node),
            Change().replace(node, pattern, {&(*product)[0], &(*product)[1], &sibling(*product)}));
  }
}

void no_contraction(const SyntaxNode& node, Proposals& out) {
  if (node.parent == nullptr && out.first_function && !out.has_flag("fmad")) {
    out.add(node, "compile without contraction", Change().add_flag("-fmad=false"));
  }
}

void reciprocal(const SyntaxNode& node, Proposals& out) {
  if (is_operation(node, {"/"}) && node[0].constant != 1.0 && may_round_otherwise(node, out)) {
    out.add(node, "multiply by the reciprocal of " + quote(node[1]),
            Change().rename(node, "*").wrap(node[1], "(1.0f / float(@))"));
  }
}

void divide_by_sqrt(const SyntaxNode& node, Proposals& out) {
  if (is_math(node, {"rsqrt"}) && node.is_f32() && may_round_otherwise(node, out)) {
    out.add(node, "use 1 / sqrt for " + quote(node),
            Change().replace(node, "(1.0f / sqrtf($0))", {&node[0]}));
  }
}

// Every read must follow the last addition. Lanes that exchanged rounded copies of wide sums
// would end with different totals, which `shared` forbids.
void wider_accumulator(const SyntaxNode& node, Proposals& out) {
  if (!node.is(Kind::declaration) || !node.is_f32() || node.storage != Storage::local ||
      node.parent->children.size() != 1 || node.span.tokens().size() < 2 ||
      node.span.tokens()[0].text != "float" || node.span.tokens()[1].text != node.name) {
    return;
  }
  std::size_t additions_end = 0;
  for (const SyntaxNode* use : node.uses) {
    if (use->is_read) {
      continue;
    }
    const SyntaxNode& addition = *use->parent;
    if (!is_accumulation(addition) || addition.name != "+=" || addition.part != Part::statement) {
      return;
    }
    for (const SyntaxNode* loop = enclosing(*use, Kind::loop);
         loop != nullptr && !loop->span.contains(node.span); loop = enclosing(*loop, Kind::loop)) {
      additions_end = std::max(additions_end, loop->span.end);
    }
    additions_end = std::max(additions_end, addition.span.end);
  }
  const SourceToken& type = node.span.tokens()[0];
  Change change;
  change.replace(Span{node.span.file, type.begin, type.end}, "double");
  for (const SyntaxNode* use : node.uses) {
    if (use->is_read && use->span.begin < additions_end) {
      return;
    }
    if (use->is_read) {
      change.wrap(*use, "float(@)");
    }
  }
  if (additions_end != 0) {
    out.add(node, "accumulate " + quote(node) + " in f64", change);
  }
}

void unroll(const SyntaxNode& node, Proposals& out) {
  // A loop that has a pragma already keeps it.
  if (is_plain_for_loop(node) && starts_a_statement(node)) {
    out.add(node, "unroll the loop twice", Change().insert_before(node, "_Pragma(\"unroll 2\") "));
  }
}

void fast_function(const SyntaxNode& node, Proposals& out) {
  if (!out.plan.fast_math || !node.is_f32() || node.constant || out.has_flag("use_fast_math") ||
      !may_round_otherwise(node, out)) {
    return;
  }
  if (is_math(node, {"exp", "log", "log2"}) && !node.name.starts_with("__")) {
    const std::string intrinsic = fmt::format("__{}f", math_name(node));
    out.add(node, fmt::format("use `{}` for `{}`", intrinsic, node.name),
            Change().rename(node, intrinsic));
  } else if (is_operation(node, {"/"}) && is_pure(node)) {
    out.add(node, "use `__fdividef` for " + quote(node),
            Change().replace(node, "__fdividef($0, $1)", {&node[0], &node[1]}));
  }
}

void fast_build(const SyntaxNode& node, Proposals& out) {
  if (node.parent == nullptr && out.first_function && out.plan.fast_math && !out.plan.quantizes &&
      !out.has_flag("use_fast_math")) {
    out.add(node, "compile with fast math", Change().add_flag("--use_fast_math"));
  }
}

constexpr Operator variant_table[] = {
    {"commute", "Swaps the operands of a sum or a product", commute},
    {"reassociate", "Multiplies three factors from the right", reassociate},
    {"explicit_fma", "Writes a product and a sum as `fmaf`", explicit_fma},
    {"no_contraction", "Compiles with `-fmad=false`", no_contraction},
    {"reciprocal", "Multiplies by a reciprocal in place of dividing", reciprocal},
    {"divide_by_sqrt", "Uses 1 / sqrt for `rsqrt`", divide_by_sqrt},
    {"wider_accumulator", "Keeps a running sum in f64", wider_accumulator},
    {"reverse_sum", "Adds the terms of a loop from the last to the first", reverse_sum},
    {"split_sum", "Adds the even and the odd terms of a loop apart", split_sum},
    {"reverse_tree", "Adds across lanes from the nearest to the furthest", reverse_tree},
    {"unroll", "Unrolls a loop twice", unroll},
    {"fast_function", "Uses `__expf`, `__logf` or `__fdividef` under `math fast`", fast_function},
    {"fast_build", "Compiles with `--use_fast_math` under `math fast`", fast_build},
};

}  // namespace

Family variant_family() {
  return {"variant", edit::Role::variant, variant_table};
}

}  // namespace numoracle::mutators
