// Checks a program against the table of operations.
#pragma once

#include "ir/program.hpp"

namespace numoracle::ir {

// Evaluators index their arrays with no checks of their own, so whatever makes or rewrites a
// program calls this. It checks each node's attributes, operands and shape, and each port's node.
// A failure is a fault of numoracle and not of the user: it throws std::logic_error.
void verify(const Program& program);

}  // namespace numoracle::ir
