// Tells where a variant may change the last bits of a value.
#pragma once

#include "mutators/operators/operator.hpp"

namespace numoracle::mutators {

// False if the kernel may depend on the value's very bits, as when it becomes an index or a code.
bool may_round_otherwise(const SyntaxNode& node, const Proposals& out);

}  // namespace numoracle::mutators
