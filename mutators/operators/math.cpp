// Faults in mathematical functions: a coarser one, or a formula that is equal only on paper.
#include <fmt/core.h>

#include <cmath>

#include "mutators/operators/operator.hpp"

namespace numoracle::mutators {
namespace {

bool calls(const SyntaxNode& node, std::initializer_list<std::string_view> names) {
  return is_math(node, names) && node.is_wide() && !node.constant;
}

void use_function(const SyntaxNode& node, std::string_view function, Proposals& out) {
  out.add(node, fmt::format("use `{}` for `{}`", function, node.name),
          Change().rename(node, function));
}

// Where some of the plan is under `math fast`, the site may be too.
void fast_intrinsic(const SyntaxNode& node, Proposals& out) {
  if (!node.name.starts_with("__") && calls(node, {"exp", "log", "log2", "sin", "cos", "pow"})) {
    out.departing(edit::FastFunction{},
                  [&] { use_function(node, fmt::format("__{}f", math_name(node)), out); });
  }
}

void approximate_tanh(const SyntaxNode& node, Proposals& out) {
  if (calls(node, {"tanh"})) {
    out.departing(edit::FastFunction{},
                  [&] { use_function(node, "numoracle::approximate_tanh", out); });
  }
}

void half_function(const SyntaxNode& node, Proposals& out) {
  if (calls(node, {"exp", "exp2", "log", "log2", "sqrt", "rsqrt", "tanh", "sin", "cos"})) {
    const std::string pattern = rounding(Format::f16);
    out.add_rounding(Format::f16, node, "compute " + quote(node) + " in f16",
                     Change().wrap(node, pattern).wrap(node[0], pattern));
  }
}

void naive_expm1(const SyntaxNode& node, Proposals& out) {
  if (calls(node, {"expm1"})) {
    out.add(node, "use exp(x) - 1 for " + quote(node),
            Change().replace(node, "(expf($0) - 1.0f)", {&node[0]}));
  }
}

void naive_log1p(const SyntaxNode& node, Proposals& out) {
  if (calls(node, {"log1p"})) {
    out.add(node, "use log(1 + x) for " + quote(node),
            Change().replace(node, "logf(1.0f + $0)", {&node[0]}));
  }
}

void overflowing_tanh(const SyntaxNode& node, Proposals& out) {
  if (calls(node, {"tanh"})) {
    use_function(node, "numoracle::overflowing_tanh", out);
  }
}

// The z of `n / (1 + exp(z))`; null if the node has another form.
const SyntaxNode* sigmoid_exponent(const SyntaxNode& node) {
  if (!node.is(Kind::binary, {"/"}) || !node.is_wide() || !node[1].is(Kind::binary, {"+"})) {
    return nullptr;
  }
  for (const SyntaxNode* term : node[1].children) {
    if (calls(*term, {"exp"}) && sibling(*term).constant == 1.0 && is_pure((*term)[0])) {
      return &(*term)[0];
    }
  }
  return nullptr;
}

void overflowing_sigmoid(const SyntaxNode& node, Proposals& out) {
  if (const SyntaxNode* exponent = sigmoid_exponent(node)) {
    out.add(node, "use e^x / (1 + e^x) in " + quote(node),
            Change().replace(node, "($0 * expf(-$1) / (1.0f + expf(-$1)))", {&node[0], exponent}));
  }
}

void sigmoid_from_tanh(const SyntaxNode& node, Proposals& out) {
  if (const SyntaxNode* exponent = sigmoid_exponent(node)) {
    out.add(
        node, "take the sigmoid in " + quote(node) + " from tanh",
        Change().replace(node, "($0 * (0.5f - 0.5f * tanhf(0.5f * $1)))", {&node[0], exponent}));
  }
}

// The first factor of a product that is not a constant, looking into named products.
const SyntaxNode* first_variable_factor(const SyntaxNode& node) {
  if (known_value(node)) {
    return nullptr;
  }
  const SyntaxNode& value = origin(node);
  if (!value.is(Kind::binary, {"*"})) {
    return &node;
  }
  const SyntaxNode* left = first_variable_factor(value[0]);
  return left != nullptr ? left : first_variable_factor(value[1]);
}

// The x of a term 0.044715·x³ in the argument of tanh; null if there is no such term.
const SyntaxNode* gelu_argument(const SyntaxNode& node) {
  constexpr double cubic_coefficient = 0.044715;
  const SyntaxNode& value = origin(node);
  if (!value.is(Kind::binary) && !is_math(value, {"fma"})) {
    return nullptr;
  }
  for (const SyntaxNode* operand : value.children) {
    const std::optional<double> known = known_value(*operand);
    if (known && std::abs(*known - cubic_coefficient) < 1e-6) {
      return first_variable_factor(operand == &value[0] ? value[1] : value[0]);
    }
    if (const SyntaxNode* found = gelu_argument(*operand)) {
      return found;
    }
  }
  return nullptr;
}

void swap_gelu(const SyntaxNode& node, Proposals& out) {
  // erf(z), with z = x/√2, against tanh(√(2/π)·(x + 0.044715·x³)).
  if (calls(node, {"erf"}) && is_pure(node[0])) {
    out.add(
        node, "use the tanh form of GELU",
        Change().replace(node, "tanhf(1.1283792f * $0 * (1.0f + 0.08943f * $0 * $0))", {&node[0]}));
  }
  const SyntaxNode* x = calls(node, {"tanh"}) ? gelu_argument(node[0]) : nullptr;
  if (x != nullptr && is_pure(*x)) {
    out.add(node, "use the erf form of GELU",
            Change().replace(node, "erff(0.70710678f * $0)", {x}));
  }
}

void swap_function(const SyntaxNode& node, Proposals& out) {
  constexpr std::pair<std::string_view, std::string_view> pairs[] = {
      {"exp", "exp2"}, {"log", "log2"}, {"sin", "cos"}, {"sqrt", "rsqrt"}};
  for (const auto& [first, second] : pairs) {
    if (calls(node, {first, second})) {
      use_function(node, fmt::format("{}f", math_name(node) == first ? second : first), out);
    }
  }
}

constexpr Operator math_table[] = {
    {"fast_intrinsic", "Uses `__expf` or its like under `math precise`", fast_intrinsic},
    {"approximate_tanh", "Uses `tanh.approx` under `math precise`", approximate_tanh},
    {"half_function", "Computes a function from and to f16", half_function},
    {"naive_expm1", "Uses exp(x) - 1 for `expm1`", naive_expm1},
    {"naive_log1p", "Uses log(1 + x) for `log1p`", naive_log1p},
    {"overflowing_tanh", "Uses (e^2x - 1) / (e^2x + 1), which is NaN for large x",
     overflowing_tanh},
    {"overflowing_sigmoid", "Uses e^x / (1 + e^x) unguarded, which is NaN for large x",
     overflowing_sigmoid},
    {"sigmoid_from_tanh", "Takes a sigmoid from tanh, which loses its small values",
     sigmoid_from_tanh},
    {"swap_gelu", "Uses the tanh form of GELU for the erf form, or the reverse", swap_gelu},
    {"swap_function", "Confuses exp and exp2, log and log2, sin and cos, or sqrt and rsqrt",
     swap_function},
};

}  // namespace

Family math_family() {
  return {"math", edit::Role::mutant, math_table};
}

}  // namespace numoracle::mutators
