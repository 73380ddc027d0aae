// The text of a reference, its limits, and errors that point into it.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <string>
#include <utility>

#include "ir/program.hpp"

namespace numoracle::reference {

namespace limits {
inline constexpr std::size_t text_bytes = std::size_t{256} << 10;
inline constexpr std::size_t token_bytes = 128;
inline constexpr std::size_t list_items = 256;  // Arguments, or items of a tuple.
inline constexpr std::size_t declarations = 256;
inline constexpr int nesting = 64;     // Brackets, prefix operators and blocks.
inline constexpr int height = 256;     // Operations above one another, with helpers inlined.
inline constexpr int steps = 200'000;  // Of inlining helpers and unrolling loops.
inline constexpr std::size_t nodes = 20'000;
}  // namespace limits

struct ReferenceText {
  std::string file;  // Empty for a lone expression.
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
