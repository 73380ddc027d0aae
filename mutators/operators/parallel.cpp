// Faults in how threads work together: barriers, atomics and shuffles.
#include <fmt/core.h>

#include "mutators/operators/operator.hpp"
#include "support/text.hpp"

namespace numoracle::mutators {
namespace {

void drop_barrier(const SyntaxNode& node, Proposals& out) {
  if (is_barrier(node) && node.part == Part::statement) {
    out.add(node, "leave out " + quote(node), Change().replace(node, "(void)0"));
  }
}

void plain_atomic(const SyntaxNode& node, Proposals& out) {
  if (node.is_library && node.is(Kind::call, {"atomicAdd", "atomicMax", "atomicMin"})) {
    const std::string operation = lower_case(node.name.substr(std::string_view("atomic").size()));
    out.add(node, fmt::format("use a plain {} for `{}`", operation, node.name),
            Change().rename(node, "numoracle::plain_" + operation));
  }
}

// The arguments are the mask, the value, the lane or distance, and perhaps the width.
void shuffle_width(const SyntaxNode& node, Proposals& out) {
  if (!is_shuffle(node) || !node.name.ends_with("_sync")) {
    return;
  }
  const std::string description = "shuffle among half as many lanes";
  if (node.children.size() == 3) {
    out.add(node, description, Change().wrap(node[2], "@, 16"));
  } else if (node.children.size() == 4) {
    out.add(node, description, Change().wrap(node[3], "@ / 2"));
  }
}

// A butterfly leaves the result in every lane, and a shift down only in the first.
void shuffle_direction(const SyntaxNode& node, Proposals& out) {
  if (!is_shuffle(node)) {
    return;
  }
  for (const auto& [from, to] : {std::pair("xor", "down"), {"down", "up"}, {"up", "down"}}) {
    const std::size_t at = node.name.find(from);
    if (at != std::string::npos) {
      const std::string other = std::string(node.name).replace(at, std::string(from).size(), to);
      out.add(node, fmt::format("use `{}` for `{}`", other, node.name),
              Change().rename(node, other));
    }
  }
}

constexpr Operator parallel_table[] = {
    {"drop_barrier", "Leaves out a barrier or a fence", drop_barrier},
    {"plain_atomic", "Reads and writes in two steps in place of an atomic", plain_atomic},
    {"shuffle_width", "Shuffles among half as many lanes", shuffle_width},
    {"shuffle_direction", "Shuffles down in place of across, or up in place of down",
     shuffle_direction},
};

}  // namespace

Family parallel_family() {
  return {"parallel", edit::Role::mutant, parallel_table};
}

}  // namespace numoracle::mutators
