// The two ways in which numoracle fails: on the user's input, or on its surroundings.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace numoracle {

// Bad usage or bad input (exit code 2). The message names the file, the place and the cause.
class InputError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit InputError(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

// The machine or the tool failed (exit code 4). The message says what to do about it.
class EnvironmentError : public std::runtime_error {
 public:
  template <typename... Args>
  explicit EnvironmentError(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

}  // namespace numoracle
