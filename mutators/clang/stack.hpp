// Gives clang a stack that deeply nested source cannot overflow unnoticed.
#pragma once

#include <functional>
#include <string>

namespace numoracle::mutators::clang {

// How deep a function's syntax tree may be. The operators and the compilers all recurse over it.
inline constexpr int max_nesting = 1000;

// Calls `read` on a stack that lasts far past max_nesting, so that the limit can be reported with
// its place. If `source` exhausts even that stack, the process says so and exits as for bad input:
// nothing can be unwound from there.
void on_deep_stack(const std::string& source, const std::function<void()>& read);

}  // namespace numoracle::mutators::clang
