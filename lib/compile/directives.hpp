// Finds the preprocessor directives of a C++ file, without evaluating any.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace numoracle::compile {

struct Directive {
  std::size_t begin = 0;  // The offset of the `#`.
  std::size_t end = 0;    // The offset of the newline that ends it, past continued lines.
  int first_line = 0;
  int last_line = 0;
  std::string name;  // The word after the `#`, such as "include".
  // The first word after the name: a macro, or a header with its brackets or quotes.
  std::string word;
  std::string operand;  // All that follows the name, on one line and without comments.
};

std::vector<Directive> find_directives(std::string_view text);

// Whether a second inclusion adds nothing: there is a `#pragma once` or an include guard.
bool is_guarded(const std::vector<Directive>& directives);

}  // namespace numoracle::compile
