// Faults of conversion: the right format, reached by the wrong rounding.
#include <fmt/core.h>

#include "mutators/operators/operator.hpp"

namespace numoracle::mutators {
namespace {

// The format that the node converts its real arguments to, if it narrows them.
std::optional<Format> target_of(const SyntaxNode& node) {
  if (node.constant) {
    return std::nullopt;
  }
  if (is_narrowing(node) && node.type.format != Format::e8m0) {
    return node.type.format;
  }
  return node.is(Kind::call, {"__float_to_tf32"}) ? Format::tf32 : packed_conversion_format(node);
}

// Rounding the arguments first leaves the conversion itself nothing to do, so one edit serves
// casts, constructors, intrinsics and the project's own helpers.
Change with_arguments(const SyntaxNode& node, const std::string& pattern) {
  Change change;
  for (const SyntaxNode* argument : node.children) {
    if (argument->is_real()) {
      // A braced list has no type of its own.
      const bool is_list = argument->span.file != nullptr && argument->span.text().starts_with('{');
      std::string typed = pattern;
      change.wrap(*argument, is_list ? typed.insert(typed.find('@'), "float2") : typed);
    }
  }
  return change;
}

// Replaces part of the text of an `asm` statement.
void edit_assembly(const SyntaxNode& node, std::string_view from, std::string_view to,
                   Proposals& out) {
  if (!node.is(Kind::assembly) || !node.editable) {
    return;
  }
  for (const SourceToken& token : node.span.tokens()) {
    const std::size_t at = token.text.find(from);
    if (token.text.ends_with('"') && at != std::string_view::npos) {
      const Span span{node.span.file, token.begin + at, token.begin + at + from.size()};
      out.add(node, fmt::format("use `{}` for `{}`", to, from),
              Change().replace(span, std::string(to)));
    }
  }
}

void convert(const SyntaxNode& node, std::string_view direction, std::string_view words,
             Proposals& out) {
  const std::optional<Format> format = target_of(node);
  if (!format) {
    return;
  }
  out.add(node, fmt::format("round {} {} in {}", quote(node[0]), words, name_of(*format)),
          with_arguments(node, rounding(*format, direction)));
}

void round_toward_zero(const SyntaxNode& node, Proposals& out) {
  convert(node, "toward_zero", "toward zero", out);
  edit_assembly(node, "cvt.rn.f16", "cvt.rz.f16", out);
  edit_assembly(node, "cvt.rn.bf16", "cvt.rz.bf16", out);
  edit_assembly(node, "cvt.rna.tf32", "cvt.rz.tf32", out);
}

void round_up(const SyntaxNode& node, Proposals& out) {
  convert(node, "up", "up", out);
}

void round_down(const SyntaxNode& node, Proposals& out) {
  convert(node, "down", "down", out);
}

void round_twice(const SyntaxNode& node, Proposals& out) {
  const std::optional<Format> format = target_of(node);
  for (const Format first : {Format::bf16, Format::f16}) {
    if (format && first != *format) {
      out.add_rounding(first, node,
                       fmt::format("round {} to {} on its way to {}", quote(node[0]),
                                   name_of(first), name_of(*format)),
                       with_arguments(node, rounding(first)));
    }
  }
}

void drop_saturation(const SyntaxNode& node, Proposals& out) {
  if (node.is(Kind::variable, {"__NV_SATFINITE"})) {
    out.add(node, "convert without saturation", Change().replace(node, "__NV_NOSAT"));
  }
  if (is_narrowing(node) && node[0].is_f32() && !node.constant &&
      (node.type.format == Format::e4m3 || node.type.format == Format::e5m2)) {
    out.add(node, "convert " + quote(node[0]) + " without saturation",
            with_arguments(node, rounding(node.type.format, "unsaturated")));
  }
}

bool is_nearest_integer_intrinsic(const SyntaxNode& node) {
  return node.is_library &&
         node.is(Kind::call, {"__float2int_rn", "__float2uint_rn", "__float2ll_rn", "__half2int_rn",
                              "__bfloat162int_rn", "lrintf", "lroundf"});
}

// Rounding an argument to a whole number first overrides the function's own rule.
void round_integer_by(const SyntaxNode& node, std::string_view function, Proposals& out) {
  const bool rounds = is_math(node, {"rint", "round"}) || is_nearest_integer_intrinsic(node);
  if (rounds && !node.constant && node[0].is_wide()) {
    out.add(node, fmt::format("round {} by {}", quote(node[0]), function),
            Change().wrap(node[0], fmt::format("{}(@)", function)));
  }
}

void truncate_integer(const SyntaxNode& node, Proposals& out) {
  round_integer_by(node, "truncf", out);
  round_integer_by(node, "floorf", out);
  edit_assembly(node, "cvt.rni", "cvt.rzi", out);
}

void swap_ties(const SyntaxNode& node, Proposals& out) {
  const bool ties_away = node.name.find("round") != std::string::npos;
  round_integer_by(node, ties_away ? "rintf" : "roundf", out);
}

constexpr Operator conversion_table[] = {
    {"round_toward_zero", "Converts to a narrow format by truncating", round_toward_zero},
    {"round_up", "Converts to a narrow format by rounding up", round_up},
    {"round_down", "Converts to a narrow format by rounding down", round_down},
    {"round_twice", "Converts by way of another 16-bit format", round_twice},
    {"drop_saturation", "Converts to FP8 without saturating", drop_saturation},
    {"truncate_integer", "Truncates or floors where the kernel rounds to an integer",
     truncate_integer},
    {"swap_ties", "Rounds ties away from zero in place of to even, or the reverse", swap_ties},
};

}  // namespace

Family conversion_family() {
  return {"conversion", edit::Role::mutant, conversion_table};
}

}  // namespace numoracle::mutators
