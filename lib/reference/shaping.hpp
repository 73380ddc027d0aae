// Gives ranges and subscripts the meaning that they have in Python.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "reference/graph.hpp"

namespace numoracle::reference {

struct Range {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t count = 0;
};

// The bounds are (stop), (start, stop) or (start, stop, step).
Range range_of(const Graph& graph, const Shape& bounds);

// One item of a subscript.
struct Index {
  enum class Kind { position, slice, new_axis, ellipsis };

  Kind kind = Kind::slice;
  std::optional<std::int64_t> start;  // A position is kept here too.
  std::optional<std::int64_t> stop;
  std::optional<std::int64_t> step;
};

Term subscript(Graph& graph, const Term& operand, const std::vector<Index>& indices);

}  // namespace numoracle::reference
