// Faults in constants: too few digits, a wrong digit, or a count that is off by one.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "mutators/operators/operator.hpp"

namespace numoracle::mutators {
namespace {

// Zero has no digits to get wrong, and a huge value only stands for infinity.
bool has_digits(const SyntaxNode& node) {
  return is_written_constant(node) && *node.constant != 0 && std::abs(*node.constant) < 1e9;
}

void use_value(const SyntaxNode& node, double value, Proposals& out) {
  const std::string text = literal_like(node, value);
  out.add(node, fmt::format("use {} for {}", text, quote(node)),
          Change().replace(node, value < 0 ? '(' + text + ')' : text));
}

void shorten_constant(const SyntaxNode& node, Proposals& out) {
  if (!has_digits(node)) {
    return;
  }
  for (const int digits : {2, 3, 4}) {
    const double shortened = std::stod(fmt::format("{:.{}g}", *node.constant, digits));
    // A constant that has no more digits than that stays as it is.
    if (static_cast<float>(shortened) != static_cast<float>(*node.constant)) {
      out.departing(edit::ShortenedConstant{std::abs(shortened / *node.constant - 1)},
                    [&] { use_value(node, shortened, out); });
    }
  }
}

void nudge_constant(const SyntaxNode& node, Proposals& out) {
  if (!has_digits(node)) {
    return;
  }
  for (const double factor : {1.01, 0.999}) {
    out.departing(edit::NudgedConstant{std::abs(factor - 1)},
                  [&] { use_value(node, *node.constant * factor, out); });
  }
}

// A count is an integer that becomes a real in order to divide by it.
void miscount(const SyntaxNode& node, Proposals& out) {
  if (!node.is(Kind::conversion) || !node.is_wide() || !node[0].is_integer() ||
      node[0].is(Kind::literal)) {
    return;
  }
  const auto divides = [](const SyntaxNode* use) {
    const SyntaxNode& parent = *use->parent;
    return (parent.is(Kind::binary, {"/"}) || parent.is(Kind::assignment, {"/="})) &&
           &parent[1] == use;
  };
  const std::vector<const SyntaxNode*>& uses = node.parent->uses;
  if (!divides(&node) && std::none_of(uses.begin(), uses.end(), divides)) {
    return;
  }
  const SyntaxNode& count = node[0];
  out.add(count, "divide by one less than " + quote(count), Change().wrap(count, "(@ - 1)"));
  out.add(count, "divide by one more than " + quote(count), Change().wrap(count, "(@ + 1)"));
  out.add(count, "divide by " + quote(count) + " padded to a multiple of 32",
          Change().wrap(count, "((@ + 31) / 32 * 32)"));
}

constexpr Operator constant_table[] = {
    {"shorten_constant", "Keeps two, three or four digits of a constant", shorten_constant},
    {"nudge_constant", "Raises a constant by 1%, or lowers it by 0.1%", nudge_constant},
    {"miscount", "Divides by n - 1, by n + 1 or by the padded n", miscount},
};

}  // namespace

Family constant_family() {
  return {"constant", edit::Role::mutant, constant_table};
}

}  // namespace numoracle::mutators
