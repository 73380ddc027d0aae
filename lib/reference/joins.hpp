// Keeps a loop that appends to a tensor, as `y = concat(y, h)` does, linear in its length.
#pragma once

#include "ir/program.hpp"

namespace numoracle::reference {

// Merges each concat into its reader, if that is its only one and is a concat along the same axis.
// The program must have no unused node, and the result has none.
ir::Program with_flat_joins(ir::Program program);

}  // namespace numoracle::reference
