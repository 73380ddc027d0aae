#include "mutators/syntax/tree.hpp"

#include <algorithm>

namespace numoracle::mutators {
namespace {

void collect(const SyntaxNode& node, std::vector<const SyntaxNode*>& nodes) {
  nodes.push_back(&node);
  for (const SyntaxNode* child : node.children) {
    collect(*child, nodes);
  }
}

}  // namespace

bool SyntaxNode::is(Kind wanted, std::initializer_list<std::string_view> names) const {
  return kind == wanted && std::find(names.begin(), names.end(), name) != names.end();
}

const SyntaxNode* SyntaxNode::child(Part wanted) const {
  for (const SyntaxNode* candidate : children) {
    if (candidate->part == wanted) {
      return candidate;
    }
  }
  return nullptr;
}

std::vector<const SyntaxNode*> subtree(const SyntaxNode& node) {
  std::vector<const SyntaxNode*> nodes;
  collect(node, nodes);
  return nodes;
}

const SyntaxNode* enclosing(const SyntaxNode& node, Kind kind) {
  const SyntaxNode* above = node.parent;
  while (above != nullptr && !above->is(kind)) {
    above = above->parent;
  }
  return above;
}

const SyntaxNode& root_of(const SyntaxNode& node) {
  const SyntaxNode* root = &node;
  while (root->parent != nullptr) {
    root = root->parent;
  }
  return *root;
}

const SyntaxNode& sibling(const SyntaxNode& node) {
  const SyntaxNode& parent = *node.parent;
  return &parent[0] == &node ? parent[1] : parent[0];
}

bool same_text(const SyntaxNode& a, const SyntaxNode& b) {
  const std::span<const SourceToken> first = a.span.tokens();
  const std::span<const SourceToken> second = b.span.tokens();
  const auto alike = [](const SourceToken& x, const SourceToken& y) { return x.text == y.text; };
  return a.editable && b.editable &&
         std::equal(first.begin(), first.end(), second.begin(), second.end(), alike);
}

std::string quote(const SyntaxNode& node) {
  constexpr std::size_t longest = 48;
  std::string text = node.is(Kind::declaration) ? node.name : node.span.text();
  if (text.size() > longest) {
    std::size_t cut = longest - 3;
    while ((static_cast<unsigned char>(text[cut]) & 0xC0) == 0x80) {
      --cut;  // The cut must not fall inside a UTF-8 character.
    }
    text = text.substr(0, cut) + "...";
  }
  return '`' + text + '`';
}

}  // namespace numoracle::mutators
