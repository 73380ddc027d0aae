// Text to tokens. Lines and indentation follow Python.
#pragma once

#include <string_view>
#include <vector>

#include "reference/source.hpp"

namespace numoracle::reference {

struct Token {
  enum class Kind { name, number, string, symbol, newline, indent, dedent, end };

  Kind kind = Kind::end;
  std::string_view text;  // Points into the source. A string is without its quotes.
  ir::Location where;
};

// Every statement ends in a newline token, and the last token is `end`.
std::vector<Token> tokenize(const ReferenceText& source);

}  // namespace numoracle::reference
