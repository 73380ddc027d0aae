// Represents what an expression evaluates to while a reference is lowered.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "reference/graph.hpp"

namespace numoracle::reference {

struct Evaluated {
  enum class Kind { none, term, format, word, tuple, packed };

  Kind kind = Kind::none;
  Term term;  // The codes of a packed value are kept here too.
  Format format = Format::f32;
  std::string word;
  std::vector<Evaluated> items;  // An item is never a tuple itself.
  std::int64_t packing_block = 0;
  ir::Location where;  // Errors point here, at the expression.

  Evaluated() = default;
  Evaluated(const Term& from) : kind(Kind::term), term(from) {}
  explicit Evaluated(Format from) : kind(Kind::format), format(from) {}

  static Evaluated of_word(std::string word);
  static Evaluated of_items(std::vector<Evaluated> items);

  // Each fails at `where` if the value is something else.
  Term as_term(const ReferenceText& source) const;
  // This also takes a list of numbers, of which it makes a table.
  Term as_tensor(Graph& graph) const;
  Term as_indices(const ReferenceText& source) const;
  Format as_format(const ReferenceText& source) const;
  double as_number(const ReferenceText& source) const;
  std::int64_t as_integer(const ReferenceText& source) const;
  // This also fails on a format that arithmetic cannot be done in.
  Format as_working_format(const ReferenceText& source) const;
};

}  // namespace numoracle::reference
