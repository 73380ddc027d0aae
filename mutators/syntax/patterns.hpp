// Answers the questions about numerical code that more than one operator family asks.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "mutators/syntax/tree.hpp"

namespace numoracle::mutators {

// The mathematical name of a library call: "exp" for expf, __expf and std::exp, and "max" for
// fmaxf. It is empty for any other node.
std::string_view math_name(const SyntaxNode& node);
bool is_math(const SyntaxNode& node, std::initializer_list<std::string_view> names);

bool is_shuffle(const SyntaxNode& node);
bool is_barrier(const SyntaxNode& node);

// A conversion from f32 or f64 to a float format of 16 bits or fewer, and the reverse.
bool is_narrowing(const SyntaxNode& node);
bool is_widening(const SyntaxNode& node);

// The format that a call of __nv_cvt_float_to_fp8 or its like converts to. Such calls return
// integers, so they are not narrowing conversions.
std::optional<Format> packed_conversion_format(const SyntaxNode& node);

// Whether evaluating the expression twice, or not at all, changes nothing else.
bool is_pure(const SyntaxNode& node);

// Whether this expression is the target of an assignment or an increment.
bool is_assigned(const SyntaxNode& node);

const SyntaxNode& without_conversions(const SyntaxNode& node);

// The expression that gives the node its value: through conversions, and through variables that
// are set only where they are declared.
const SyntaxNode& origin(const SyntaxNode& node);

// The constant at the node's origin.
std::optional<double> known_value(const SyntaxNode& node);

// Whether the node is an assignment in a loop that adds to its own target.
bool is_accumulation(const SyntaxNode& node);

// Whether the node is a real constant as the author wrote it: a literal, a macro, or the name of
// a constant that is defined outside the function.
bool is_written_constant(const SyntaxNode& node);

}  // namespace numoracle::mutators
