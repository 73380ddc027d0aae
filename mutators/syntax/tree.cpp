#include "mutators/syntax/tree.hpp"

#include <algorithm>

namespace numoracle::mutators {
namespace {

void collect(const Node& node, std::vector<const Node*>& nodes) {
  nodes.push_back(&node);
  for (const Node* child : node.children) {
    collect(*child, nodes);
  }
}

}  // namespace

bool Node::is(Kind wanted, std::initializer_list<std::string_view> names) const {
  return kind == wanted && std::find(names.begin(), names.end(), name) != names.end();
}

const Node* Node::child(Part wanted) const {
  for (const Node* candidate : children) {
    if (candidate->part == wanted) {
      return candidate;
    }
  }
  return nullptr;
}

std::vector<const Node*> subtree(const Node& node) {
  std::vector<const Node*> nodes;
  collect(node, nodes);
  return nodes;
}

const Node* enclosing(const Node& node, Kind kind) {
  const Node* above = node.parent;
  while (above != nullptr && !above->is(kind)) {
    above = above->parent;
  }
  return above;
}

const Node& root_of(const Node& node) {
  const Node* root = &node;
  while (root->parent != nullptr) {
    root = root->parent;
  }
  return *root;
}

const Node& sibling(const Node& node) {
  const Node& parent = *node.parent;
  return &parent[0] == &node ? parent[1] : parent[0];
}

bool same_text(const Node& a, const Node& b) {
  const std::span<const Token> first = a.span.tokens();
  const std::span<const Token> second = b.span.tokens();
  const auto alike = [](const Token& x, const Token& y) { return x.text == y.text; };
  return a.editable && b.editable &&
         std::equal(first.begin(), first.end(), second.begin(), second.end(), alike);
}

std::string quote(const Node& node) {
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
