#include "mutators/syntax/change.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace numoracle::mutators {
namespace {

// Whether the node's text stays one operand next to any operator.
bool binds_tightly(const SyntaxNode& node) {
  switch (node.kind) {
    case Kind::conversion:
      return node.implicit ? binds_tightly(node[0]) : !node.span.text().starts_with('(');
    case Kind::literal:
    case Kind::variable:
    case Kind::member:
    case Kind::subscript:
    case Kind::call:
    case Kind::assembly:
      return true;
    default:
      return false;
  }
}

// `before` and `after` are the pattern on each side of the node.
bool needs_parentheses(const SyntaxNode& node, std::string_view before, std::string_view after) {
  const bool opens = before.ends_with('(') || before.ends_with('[') || before.ends_with(", ") ||
                     before.ends_with(" = ");
  const bool closes = !after.empty() && std::string_view(")],;").find(after[0]) != after.npos;
  return !binds_tightly(node) && !(opens && closes);
}

bool has_directive(const Span& span) {
  const std::span<const SourceToken> tokens = span.tokens();
  return std::any_of(tokens.begin(), tokens.end(),
                     [](const SourceToken& token) { return token.in_directive; });
}

}  // namespace

Change& Change::wrap(const SyntaxNode& node, std::string_view pattern, Nodes nodes) {
  if (!require(node, node.editable)) {
    return *this;
  }
  const std::string_view before = pattern.substr(0, pattern.find('@'));
  const std::string_view after = pattern.substr(before.size() + 1);
  const bool guard = needs_parentheses(node, before, after);
  const auto& [file, begin, end] = node.span;
  replace({file, begin, begin}, expand(before, nodes) + (guard ? "(" : ""));
  return replace({file, end, end}, (guard ? ")" : "") + expand(after, nodes));
}

Change& Change::replace(const SyntaxNode& node, std::string_view pattern, Nodes nodes) {
  if (!require(node, node.editable && !has_directive(node.span))) {
    return *this;
  }
  return replace(node.span, expand(pattern, nodes));
}

Change& Change::insert_before(const SyntaxNode& node, std::string_view pattern, Nodes nodes) {
  if (!require(node, node.editable)) {
    return *this;
  }
  return replace({node.span.file, node.span.begin, node.span.begin}, expand(pattern, nodes));
}

Change& Change::rename(const SyntaxNode& node, std::string_view name) {
  if (!require(node, node.name_span.file != nullptr)) {
    return *this;
  }
  return replace(node.name_span, std::string(name));
}

Change& Change::replace(const Span& span, std::string text) {
  const std::string& source = span.file->text;
  const std::string_view old = std::string_view(source).substr(span.begin, span.end - span.begin);
  text.append(std::count(old.begin(), old.end(), '\n'), '\n');

  // Keep neighbouring tokens apart: `a+-b` must not become `a--b`, nor `a+*p` open a comment.
  const auto joins = [](char left, char right) {
    return (left == right && (left == '-' || left == '+')) || (left == '/' && right == '*');
  };
  if (!text.empty() && span.begin > 0 && joins(source[span.begin - 1], text.front())) {
    text.insert(text.begin(), ' ');
  }
  if (!text.empty() && joins(text.back(), source[span.end])) {
    text += ' ';
  }
  replacements_.push_back({span.file->name, span.begin, span.end, std::move(text)});
  return *this;
}

Change& Change::add_flag(std::string flag) {
  flags_.push_back(std::move(flag));
  return *this;
}

bool Change::require(const SyntaxNode& node, bool condition) {
  if (!condition && obstacle_ == nullptr) {
    obstacle_ = &node;
  }
  return condition;
}

std::string Change::expand(std::string_view pattern, Nodes nodes) {
  std::string result;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] != '$' || nodes.size() == 0) {
      result += pattern[at];
      continue;
    }
    const SyntaxNode& node = *nodes.begin()[pattern[at + 1] - '0'];
    require(node, node.editable);
    const bool guard = needs_parentheses(node, pattern.substr(0, at), pattern.substr(at + 2));
    result += guard ? '(' + node.span.text() + ')' : node.span.text();
    ++at;
  }
  return result;
}

std::string literal_like(const SyntaxNode& node, double value) {
  const bool single = node.type.format != Format::f64;
  std::string text =
      single ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) {
    text += ".0";
  }
  return single ? text + 'f' : text;
}

}  // namespace numoracle::mutators
