// The operators of mutation testing in general: slips of one token, and lost statements.
#include <fmt/core.h>

#include "mutators/operators/operator.hpp"

namespace numoracle::mutators {
namespace {

using Swaps = std::initializer_list<std::pair<std::string_view, std::string_view>>;

void swap_name(const SyntaxNode& node, Swaps swaps, Proposals& out) {
  for (const auto& [from, to] : swaps) {
    if (node.name == from) {
      out.add(node, fmt::format("use `{}` in {}", to, quote(node)), Change().rename(node, to));
    }
  }
}

// Arithmetic that is written as a call.
void swap_intrinsic(const SyntaxNode& node, Proposals& out) {
  swap_name(node, {{"__hadd", "__hsub"}, {"__hsub", "__hadd"}, {"__hmul", "__hdiv"}}, out);
  swap_name(node, {{"__hadd2", "__hsub2"}, {"__hsub2", "__hadd2"}, {"__hmul2", "__h2div"}}, out);
  swap_name(node, {{"__fadd_rn", "__fsub_rn"}, {"__fsub_rn", "__fadd_rn"}}, out);
  swap_name(node,
            {{"__fmul_rn", "__fdiv_rn"}, {"__fdiv_rn", "__fmul_rn"}, {"__fdividef", "__fmul_rn"}},
            out);
  if (is_math(node, {"fma"})) {
    out.add(node, "subtract " + quote(node[2]), Change().wrap(node[2], "-@"));
  }
}

// A change to a loop's step only makes it run away.
void swap_arithmetic(const SyntaxNode& node, Proposals& out) {
  if (node.is(Kind::call) && node.is_library && node.is_real()) {
    swap_intrinsic(node, out);
  }
  if ((!node.is(Kind::binary) && !node.is(Kind::assignment)) || node.part == Part::step) {
    return;
  }
  if (node.is_real()) {
    swap_name(node, {{"+", "-"}, {"-", "+"}, {"*", "/"}, {"/", "*"}}, out);
    swap_name(node, {{"+=", "-="}, {"+=", "="}, {"-=", "+="}, {"*=", "/="}, {"/=", "*="}}, out);
  } else if (node.is_integer() && !node.constant && node[0].is_integer()) {
    swap_name(node, {{"+", "-"}, {"-", "+"}, {"*", "/"}, {"/", "%"}, {"%", "/"}}, out);
    swap_name(node, {{"<<", ">>"}, {">>", "<<"}, {"&", "|"}, {"|", "&"}}, out);
  }
}

void swap_relational(const SyntaxNode& node, Proposals& out) {
  if (!node.is(Kind::binary) || node.constant) {
    return;
  }
  swap_name(node, {{"==", "!="}, {"!=", "=="}, {"<", ">"}, {">", "<"}, {"<=", ">="}, {">=", "<="}},
            out);
  if (node[0].is_real()) {
    swap_name(node, {{"<", "<="}, {"<=", "<"}, {">", ">="}, {">=", ">"}}, out);
  }
}

void swap_logical(const SyntaxNode& node, Proposals& out) {
  if (node.is(Kind::binary) && !node.constant) {
    swap_name(node, {{"&&", "||"}, {"||", "&&"}}, out);
  }
}

void drop_negation(const SyntaxNode& node, Proposals& out) {
  if ((node.is(Kind::unary, {"-"}) && node.is_real()) ||
      (node.is(Kind::unary, {"-", "!"}) && !node.constant)) {
    out.add(node, fmt::format("leave out the `{}` of {}", node.name, quote(node)),
            Change().rename(node, ""));
  }
}

void drop_abs(const SyntaxNode& node, Proposals& out) {
  if (is_math(node, {"abs"}) && !node.constant) {
    out.add(node, "keep the sign of " + quote(node[0]), Change().replace(node, "$0", {&node[0]}));
  }
}

void swap_min_max(const SyntaxNode& node, Proposals& out) {
  if (!is_math(node, {"min", "max"}) || node.constant) {
    return;
  }
  const std::string_view from = math_name(node);
  std::string other = node.name_span.file == nullptr ? node.name : node.name_span.text();
  other.replace(other.rfind(from), from.size(), from == "min" ? "max" : "min");
  swap_name(node, {{node.name, other}}, out);
}

void delete_statement(const SyntaxNode& node, Proposals& out) {
  const bool acts =
      node.is(Kind::assignment) || node.is(Kind::call) || node.is(Kind::unary, {"++", "--"});
  if (node.part == Part::statement && acts) {
    out.add(node, "leave out " + quote(node), Change().replace(node, "(void)0"));
  }
}

constexpr Operator classic_table[] = {
    {"swap_arithmetic", "Uses another arithmetic or bitwise operator", swap_arithmetic},
    {"swap_relational", "Reverses a comparison, or moves its tie on reals", swap_relational},
    {"swap_logical", "Confuses *and* with *or*", swap_logical},
    {"drop_negation", "Leaves out a `-` or a `!`", drop_negation},
    {"drop_abs", "Leaves out an absolute value", drop_abs},
    {"swap_min_max", "Confuses a minimum with a maximum", swap_min_max},
    {"delete_statement", "Leaves out an assignment or a call", delete_statement},
};

}  // namespace

Family classic_family() {
  return {"classic", edit::Role::mutant, classic_table};
}

}  // namespace numoracle::mutators
