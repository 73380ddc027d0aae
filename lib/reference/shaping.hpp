// Ranges and subscripts, with Python's meaning.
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

// From (stop), (start, stop) or (start, stop, step).
Range range_of(const Graph& graph, const Shape& bounds);

// One item of a subscript.
struct Index {
  enum class Kind { position, slice, new_axis, ellipsis };

  Kind kind = Kind::slice;
  std::optional<std::int64_t> start;  // Also the position.
  std::optional<std::int64_t> stop;
  std::optional<std::int64_t> step;
};

Term subscript(Graph& graph, const Term& operand, const std::vector<Index>& indices);

}  // namespace numoracle::reference
