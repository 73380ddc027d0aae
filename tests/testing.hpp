// What every test includes: Catch2 and a few helpers.
#pragma once

#include <string>
#include <string_view>

#include "catch_versions.hpp"

namespace numoracle::testing {

// The absolute path of a file of this project.
std::string source_path(std::string_view relative);

// The folder of recorded GPU outputs, named by NUMORACLE_RECORDED; empty where there is none.
std::string recorded_folder();

// Counts the running test case as skipped. The caller returns.
void skip(std::string_view reason);
int skipped();

// The message of the `Error` that `action` throws; "no error" if it returns.
template <typename Error, typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace numoracle::testing

// Checks that a text holds a part, and shows the text if it does not.
#define CHECK_CONTAINS(text, part)                          \
  do {                                                      \
    const std::string checked_text{std::string_view(text)}; \
    INFO(checked_text);                                     \
    CHECK(checked_text.find(part) != std::string::npos);    \
  } while (false)
