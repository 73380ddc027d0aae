// Cuts the text of a reference into tokens. Lines and indentation follow Python.
#pragma once

#include <string_view>
#include <vector>

#include "reference/source.hpp"

namespace numoracle::reference {

struct Token {
  enum class Kind { name, number, string, symbol, newline, indent, dedent, end };

  Kind kind = Kind::end;
  std::string_view text;  // This points into the reference's text. A string has no quotes here.
  ir::Location where;
};

// Every statement ends in a newline token, and the last token is `end`.
std::vector<Token> tokenize(const ReferenceText& source);

}  // namespace numoracle::reference
