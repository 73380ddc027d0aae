// A box is a part of an array that is given by a list of indices on each axis.
#pragma once

#include <cstdint>
#include <vector>

#include "evaluate/array.hpp"
#include "tensor/tensor.hpp"

namespace numoracle::noise {

using evaluate::Array;
using evaluate::Arrays;

using Indices = std::vector<std::int64_t>;
using Box = std::vector<Indices>;

Indices all_indices(std::int64_t extent);
Indices distinct(Indices values);  // The result rises.
Box whole_box(const Shape& shape);
Shape extents_of(const Box& box);

// Spreads `count` indices over an axis. Steps of one length could all meet the same place in a
// kernel's tiles, so each index has a place of its own within its step.
Indices spread_indices(std::int64_t extent, std::int64_t count);

// Gives the positions of the elements of one line, in an array whose lines have the given length.
class Places {
 public:
  Places(const evaluate::Lines& lines, std::int64_t line, std::int64_t length)
      : first_(line / lines.inner * length * lines.inner + line % lines.inner),
        step_(lines.inner) {}

  std::int64_t operator()(std::int64_t k) const { return first_ + k * step_; }

 private:
  std::int64_t first_;
  std::int64_t step_;
};

// Says where the elements of a new array lie in an old one. Element [i, j, ...] is at the
// row-major position base + offsets[0][i] + offsets[1][j] + ...
struct Picks {
  std::int64_t base = 0;
  std::vector<Indices> offsets;

  Array from(const Array& source) const;
  Array from(const Tensor& source) const;
  std::int64_t position_of(std::int64_t element) const;
};

// Picks a box from the whole array.
Picks picks_of(const Box& box, const Shape& whole);

// Picks `part` from an array that holds the box `held`, whose lists must rise.
Picks picks_within(const Box& part, const Box& held);

// A box of a strided view is made by picking from a box of the array that it views.
struct Rearrangement {
  Box source;
  Picks picks;
};

Rearrangement rearrangement_of(const Box& box, const ir::Strided& view, const Shape& viewed);

}  // namespace numoracle::noise
