// The variants that take the terms of a sum in another order. None lengthens a chain of additions,
// so each keeps within any `depth` that the original keeps within.
#pragma once

#include "mutators/operators/operator.hpp"

namespace numoracle::mutators {

void reverse_sum(const SyntaxNode& node, Proposals& out);
void split_sum(const SyntaxNode& node, Proposals& out);
void reverse_tree(const SyntaxNode& node, Proposals& out);

// Whether the node is a `for` with a step, written outside any macro.
bool is_plain_for_loop(const SyntaxNode& node);

// Whether text may be put before the node: it follows no pragma, no label and no `if` or `else`.
bool starts_a_statement(const SyntaxNode& node);

}  // namespace numoracle::mutators
