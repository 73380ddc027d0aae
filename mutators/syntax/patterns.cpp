#include "mutators/syntax/patterns.hpp"

#include <algorithm>
#include <utility>

namespace numoracle::mutators {
namespace {

constexpr std::string_view math_names[] = {
    "abs",   "ceil",  "copysign", "cos", "erf",   "erfc", "exp",   "exp2", "expm1",
    "floor", "fma",   "ldexp",    "log", "log1p", "log2", "max",   "min",  "pow",
    "rint",  "round", "rsqrt",    "sin", "sqrt",  "tanh", "trunc",
};

constexpr std::pair<std::string_view, std::string_view> math_aliases[] = {
    {"fabs", "abs"},      {"habs", "abs"},    {"habs2", "abs"},      {"fmax", "max"},
    {"hmax", "max"},      {"hmax2", "max"},   {"fmin", "min"},       {"hmin", "min"},
    {"hmin2", "min"},     {"fmaf_rn", "fma"}, {"nearbyint", "rint"}, {"frsqrt_rn", "rsqrt"},
    {"fsqrt_rn", "sqrt"},
};

std::string_view find_math_name(std::string_view name) {
  for (const std::string_view known : math_names) {
    if (name == known) {
      return known;
    }
  }
  for (const auto& [alias, known] : math_aliases) {
    if (name == alias) {
      return known;
    }
  }
  return {};
}

bool is_narrow(const SyntaxNode& node) {
  return node.is_real() && info(node.type.format).bytes <= 2;
}

bool is_wide_or_vector(const SyntaxNode& node) {
  return node.is_real() && !is_narrow(node);
}

// Whether `value` is a sum in which `target`, perhaps scaled, is a term.
bool adds_to(const SyntaxNode& value, const SyntaxNode& target) {
  const auto holds_target = [&](const SyntaxNode* term) {
    const bool scaled = term->is(Kind::binary, {"*"}) &&
                        (same_text((*term)[0], target) || same_text((*term)[1], target));
    return scaled || same_text(*term, target) || adds_to(*term, target);
  };
  const bool is_sum = value.is(Kind::binary, {"+", "-"}) || is_math(value, {"fma"}) ||
                      value.is(Kind::call, {"__fadd_rn"});
  return is_sum && std::any_of(value.children.begin(), value.children.end(), holds_target);
}

}  // namespace

std::string_view math_name(const SyntaxNode& node) {
  if (!node.is(Kind::call) || !node.is_library || node.children.empty()) {
    return {};
  }
  std::string_view name = node.name;
  if (name.starts_with("__")) {
    name.remove_prefix(2);
  }
  const std::string_view found = find_math_name(name);
  if (found.empty() && name.ends_with('f')) {
    return find_math_name(name.substr(0, name.size() - 1));
  }
  return found;
}

bool is_math(const SyntaxNode& node, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), math_name(node)) != names.end();
}

bool is_shuffle(const SyntaxNode& node) {
  return node.is(Kind::call) && node.is_library && !node.children.empty() &&
         (node.name.starts_with("__shfl") || node.name.starts_with("shfl"));
}

bool is_barrier(const SyntaxNode& node) {
  return node.is_library &&
         node.is(Kind::call, {"__syncthreads", "__syncwarp", "__threadfence", "sync"});
}

bool is_narrowing(const SyntaxNode& node) {
  return node.is(Kind::conversion) && is_narrow(node) && is_wide_or_vector(node[0]);
}

bool is_widening(const SyntaxNode& node) {
  return node.is(Kind::conversion) && is_wide_or_vector(node) && is_narrow(node[0]);
}

std::optional<Format> packed_conversion_format(const SyntaxNode& node) {
  if (!node.is(Kind::call) || !node.name.starts_with("__nv_cvt_float") ||
      node.children.size() != 3) {
    return std::nullopt;
  }
  if (node.name.find("_to_fp4") != std::string::npos) {
    return Format::e2m1;
  }
  if (node.name.find("_to_fp8") == std::string::npos || !node[2].constant) {
    return std::nullopt;
  }
  return *node[2].constant == 0 ? Format::e4m3 : Format::e5m2;  // __NV_E4M3 is 0.
}

bool is_pure(const SyntaxNode& node) {
  const bool has_effect = node.is(Kind::assignment) || node.is(Kind::unary, {"++", "--"}) ||
                          (node.is(Kind::call) && math_name(node).empty()) || node.is(Kind::other);
  const auto pure = [](const SyntaxNode* child) { return is_pure(*child); };
  return node.constant ||
         (!has_effect && std::all_of(node.children.begin(), node.children.end(), pure));
}

bool is_assigned(const SyntaxNode& node) {
  const SyntaxNode& parent = *node.parent;
  return (parent.is(Kind::assignment) && &parent[0] == &node) ||
         parent.is(Kind::unary, {"++", "--", "&"});
}

const SyntaxNode& without_conversions(const SyntaxNode& node) {
  const SyntaxNode* value = &node;
  while (value->is(Kind::conversion)) {
    value = value->children.front();
  }
  return *value;
}

const SyntaxNode& origin(const SyntaxNode& node) {
  const SyntaxNode& value = without_conversions(node);
  const SyntaxNode* declaration = value.declaration;
  if (declaration == nullptr || declaration->children.empty() ||
      value.span.begin < declaration->span.end) {  // The last is `float x = x`.
    return value;
  }
  const auto changes = [](const SyntaxNode* use) {
    return is_assigned(*use) || (use->parent->is(Kind::call) && !use->is_read);
  };
  const bool changed = std::any_of(declaration->uses.begin(), declaration->uses.end(), changes);
  return changed ? value : origin((*declaration)[0]);
}

std::optional<double> known_value(const SyntaxNode& node) {
  if (node.constant) {
    return node.constant;
  }
  if (node.is(Kind::unary, {"-"})) {
    const std::optional<double> value = known_value(node[0]);
    return value ? std::optional(-*value) : std::nullopt;
  }
  return origin(node).constant;
}

bool is_accumulation(const SyntaxNode& node) {
  if (!node.is(Kind::assignment) || enclosing(node, Kind::loop) == nullptr) {
    return false;
  }
  return node.is(Kind::assignment, {"+=", "-="}) || (node.name == "=" && adds_to(node[1], node[0]));
}

bool is_written_constant(const SyntaxNode& node) {
  if (!node.constant || !node.is_wide()) {
    return false;
  }
  const Expansion* macro = expansion_at(node.span);
  if (macro != nullptr && macro->begin == node.span.begin && macro->end == node.span.end) {
    return node.editable && !node.implicit;
  }
  const bool whole_literal = node.implicit && node[0].is(Kind::literal) && node[0].is_integer();
  return node.is(Kind::literal) || whole_literal ||
         (node.is(Kind::variable) && node.declaration == nullptr);
}

}  // namespace numoracle::mutators
