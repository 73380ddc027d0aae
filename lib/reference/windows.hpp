// Pads tensors, and slides windows over them. Both only join and view, so they need no indices.
#pragma once

#include <cstdint>
#include <vector>

#include "reference/graph.hpp"

namespace numoracle::reference {

// Says how a window slides along one axis. Element t of the window at position p is element
// first + p·stride + t·dilation of the axis, and is padding if the axis has no such element.
struct Slide {
  std::int64_t size = 1;
  std::int64_t positions = 1;
  std::int64_t first = 0;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;

  std::int64_t span() const { return (size - 1) * dilation + 1; }
  // Gives the last element that any window reads.
  std::int64_t last() const { return first + (positions - 1) * stride + span() - 1; }
};

using Slides = std::vector<Slide>;

class BuiltinCall;

// Gives the slides of windows of this size over the last axes of `shape`, as the call's `stride`,
// `padding`, `dilation` and `ceil_mode` ask.
Slides slides_of(const BuiltinCall& call, const Shape& shape, const Shape& size);

// A tensor is ready for its windows once it holds all that they read.
struct Windows {
  Term source;
  bool is_padded = false;
  std::int64_t offset = 0;  // The first window starts at this row-major position of `source`.
  // Each of these has an entry for each axis that the window slides along.
  Shape positions;
  Shape position_strides;
  Shape size;
  Shape strides;
};

// The slides are along the last axes of `x`.
Windows windows_of(Graph& graph, const Term& x, const Slides& slides, const Term& fill);

// Gives the shapes one after another.
Shape chained(std::initializer_list<Shape> shapes);

}  // namespace numoracle::reference
