// Evaluates the declarations of a reference under given bindings.
#pragma once

#include <optional>

#include "reference/interpreter.hpp"
#include "reference/reference.hpp"

namespace numoracle::reference {

// Defines the bound types and dimensions, and every scalar input and derived dimension that has a
// value under them. Declared shapes can then be evaluated.
void define_bindings(Interpreter& interpreter, const Syntax& syntax, const Bindings& bindings);

// Says whether the interpreter has all that an expression in a declaration reads.
bool can_evaluate(const Interpreter& interpreter, const Syntax& syntax,
                  const Expression& expression);

// Gives the format of a declaration, unless its type is still open.
std::optional<Format> declared_format(const Statement& declaration, const Bindings& bindings);

}  // namespace numoracle::reference
