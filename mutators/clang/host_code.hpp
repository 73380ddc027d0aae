// Tells host code from device code, and finds the parts of it that device code can observe.
//
// A kernel cannot call a host function, but it can ask for its type: `decltype(probe(x))` resolves
// an overload, and a trait sees a class's members. So such a function loses its body, not its
// declaration.
#pragma once

#include <vector>

#include "mutators/clang/parse.hpp"

namespace numoracle::mutators::clang {

// Whether this is a function or a variable that exists only on the host.
bool is_host(const Parse& parse, Cursor cursor);
bool is_host_method(const Parse& parse, Cursor cursor);

// The text to blank from a host function to leave its declaration. It starts at a constructor's
// initialisers, if there are any. The span has no file if the body is absent, is empty, or gives
// the function its return type.
Span removable_body(const Parse& parse, Cursor function);

// The `__host__` of a declaration, or the macro that holds it, which NVRTC refuses. The span has no
// file if there is none.
Span host_annotation(const Parse& parse, Cursor declaration);

// For each token of the span, whether it is in the operand of `decltype`, `sizeof` or their kin.
std::vector<bool> unevaluated_tokens(const Parse& parse, const Span& span);

}  // namespace numoracle::mutators::clang
