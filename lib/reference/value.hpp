// What an expression evaluates to while a reference is lowered.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reference/graph.hpp"

namespace numoracle::reference {

struct Value {
  enum class Kind { none, term, format, word, tuple, packed };

  Kind kind = Kind::none;
  Term term;  // Also the codes of a packed value.
  Format format = Format::f32;
  std::string word;
  std::vector<Value> items;  // Never tuples themselves.
  std::int64_t packing_block = 0;
  ir::Location where;  // Of the expression, for errors.

  Value() = default;
  Value(const Term& from) : kind(Kind::term), term(from) {}
  explicit Value(Format from) : kind(Kind::format), format(from) {}

  static Value of_word(std::string word);
  static Value of_items(std::vector<Value> items);

  // Each fails at `where` if the value is something else.
  Term as_term(const Source& source) const;
  Term as_indices(const Source& source) const;
  Format as_format(const Source& source) const;
  double as_number(const Source& source) const;
  std::int64_t as_integer(const Source& source) const;
  // A format that arithmetic can be done in.
  Format as_working_format(const Source& source) const;
};

}  // namespace numoracle::reference
