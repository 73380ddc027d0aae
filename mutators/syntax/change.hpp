// Builds the replacements of one edit, and notices when a macro hides the text that they need.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "mutators/syntax/tree.hpp"

namespace numoracle::mutators {

// In a pattern, $0 to $9 stand for copies of `nodes`. A copy gets parentheses where it needs them.
class Change {
 public:
  using Nodes = std::initializer_list<const SyntaxNode*>;

  // Leaves the node's text in place, at the pattern's @.
  Change& wrap(const SyntaxNode& node, std::string_view pattern, Nodes nodes = {});
  Change& replace(const SyntaxNode& node, std::string_view pattern, Nodes nodes = {});
  Change& insert_before(const SyntaxNode& node, std::string_view pattern, Nodes nodes = {});

  // Replaces the node's operator, or the name of its function or member.
  Change& rename(const SyntaxNode& node, std::string_view name);

  // Replaces tokens that the caller has read.
  Change& replace(const Span& span, std::string text);

  Change& add_flag(std::string flag);

  const std::vector<edit::Replacement>& replacements() const { return replacements_; }
  const std::vector<std::string>& flags() const { return flags_; }

  // A node whose text could not be edited or copied; null if the change is whole.
  const SyntaxNode* obstacle() const { return obstacle_; }

 private:
  bool require(const SyntaxNode& node, bool condition);
  std::string expand(std::string_view pattern, Nodes nodes);

  std::vector<edit::Replacement> replacements_;
  std::vector<std::string> flags_;
  const SyntaxNode* obstacle_ = nullptr;
};

// A literal of the node's type, f32 or f64, that reads back as `value`.
std::string literal_like(const SyntaxNode& node, double value);

}  // namespace numoracle::mutators
