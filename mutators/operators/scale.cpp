// Faults in the scale of a quantizer. They apply only under a plan that quantizes.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "mutators/operators/operator.hpp"

namespace numoracle::mutators {
namespace {

struct Maximum {
  double value;
  double confusions[2];
};

// Each format's largest value, and those that it gets mistaken for: that of a sibling format (the
// FNUZ e4m3 tops at 240), the next power of two, or the next code.
constexpr Maximum maxima[] = {
    {448, {240, 480}}, {57344, {32768, 65504}}, {127, {128, 126}}, {255, {256, 254}}, {6, {4, 8}},
    {7, {8, 6}},
};

const Maximum* maximum_of(std::optional<double> value) {
  for (const Maximum& maximum : maxima) {
    if (value && std::abs(std::abs(*value) / maximum.value - 1) < 1e-6) {
      return &maximum;
    }
  }
  return nullptr;
}

// amax / 448, 127 / amax or amax * (1 / 448).
bool is_scale(const SyntaxNode& node) {
  if (!node.is_wide() || node.constant || !node.is(Kind::binary, {"/", "*"})) {
    return false;
  }
  return std::any_of(node.children.begin(), node.children.end(), [&](const SyntaxNode* operand) {
    const std::optional<double> value = known_value(*operand);
    return value && maximum_of(node.name == "/" ? *value : 1 / *value) != nullptr;
  });
}

void narrow_scale(const SyntaxNode& node, Proposals& out) {
  if (!out.plan.quantizes || !is_scale(node)) {
    return;
  }
  for (const Format format : {Format::bf16, Format::f16}) {
    out.add_rounding(format, node,
                     fmt::format("keep the scale {} in {}", quote(node), name_of(format)),
                     Change().wrap(node, rounding(format)));
  }
  out.add(node, "raise the scale " + quote(node) + " to a power of two",
          Change().wrap(node, rounding(Format::e8m0, "up")));
}

// The carry that rounds an exponent up is added to a float's bits, or follows from a test of
// their fraction.
bool is_fraction_mask(const SyntaxNode& node) {
  return node.is_integer() && node.constant == double{0x7fffff} && !node.parent->constant &&
         node.parent->is(Kind::binary, {"+", "&"});
}

void block_exponent(const SyntaxNode& node, Proposals& out) {
  if (!out.plan.quantizes) {
    return;
  }
  if (is_math(node, {"ceil", "floor"}) && node.is_wide()) {
    for (const char* other : {math_name(node) == "ceil" ? "floorf" : "ceilf", "rintf"}) {
      out.add(node, fmt::format("use `{}` for `{}`", other, node.name),
              Change().rename(node, other));
    }
  } else if (node.is(Kind::variable, {"cudaRoundPosInf", "cudaRoundZero"})) {
    const char* other = node.name == "cudaRoundZero" ? "cudaRoundPosInf" : "cudaRoundZero";
    out.add(node, fmt::format("use `{}` for {}", other, quote(node)),
            Change().replace(node, other));
  } else if (is_fraction_mask(node)) {
    out.add(node, "do not round the exponent up", Change().replace(node, "0"));
  }
}

void format_maximum(const SyntaxNode& node, Proposals& out) {
  const Maximum* maximum = is_written_constant(node) ? maximum_of(node.constant) : nullptr;
  if (!out.plan.quantizes || maximum == nullptr) {
    return;
  }
  for (const double other : maximum->confusions) {
    const double value = std::copysign(other, *node.constant);
    out.add(node, fmt::format("use {} for {}", value, quote(node)),
            Change().replace(node, literal_like(node, value)));
  }
}

constexpr Operator scale_table[] = {
    {"block_exponent", "Rounds a block's exponent the other way, or to nearest", block_exponent},
    {"narrow_scale", "Keeps a scale in bf16 or f16, or as a power of two", narrow_scale},
    {"format_maximum", "Uses another format's maximum, such as 240 for 448", format_maximum},
};

}  // namespace

Family scale_family() {
  return {"scale", edit::Role::mutant, scale_table};
}

}  // namespace numoracle::mutators
