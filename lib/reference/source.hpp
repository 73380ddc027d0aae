// Holds the text of a reference, its limits, and errors that point into it.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <string>
#include <utility>

#include "ir/program.hpp"

namespace numoracle::reference {

namespace limits {
inline constexpr std::size_t text_bytes = std::size_t{16} << 20;
inline constexpr std::size_t token_bytes = 128;
// This limits the arguments of a call and the items of a tuple.
inline constexpr std::size_t list_items = 256;
inline constexpr std::size_t declarations = 256;
inline constexpr int nesting = 64;  // This counts brackets, prefix operators and blocks.
// This counts operations above one another, with helpers inlined.
inline constexpr int height = 256;
// These limit the inlining of helpers in one line or one turn of a loop, and all unrolling.
inline constexpr int steps = 200'000;
inline constexpr int steps_in_all = 16'000'000;
inline constexpr std::size_t nodes = 2'000'000;
}  // namespace limits

struct ReferenceText {
  std::string file;  // This is empty for a lone expression.
  std::string text;

  // Throws an InputError with the place, the message, the line and a caret.
  template <typename... Args>
  [[noreturn]] void fail(ir::Location where, fmt::format_string<Args...> message,
                         Args&&... args) const {
    raise(where, fmt::format(message, std::forward<Args>(args)...));
  }

  [[noreturn]] void raise(ir::Location where, const std::string& message) const;
};

}  // namespace numoracle::reference
