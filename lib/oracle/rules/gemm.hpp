// Multiplies f64 matrices that are read straight from intervals, and finds the range of their
// prefix sums.
#pragma once

#include "oracle/bounds.hpp"

namespace numoracle::oracle::rules {

// This says which number stands for each interval of a matrix. One that is not finite counts as
// zero.
struct Representative {
  enum class Kind { middle, radius, magnitude } kind = Kind::middle;
  double least = 0;  // A magnitude other than zero is raised to this.
};

struct Matrix {
  const Bounds& intervals;  // They are in row-major order.
  Representative representative;
};

// a is [rows, inner] and b is [inner, columns].
struct Extents {
  std::size_t rows;
  std::size_t inner;
  std::size_t columns;
};

Doubles multiply(const Matrix& a, const Matrix& b, Extents extents);

// This also finds, for each result, the least and the greatest sum of its first k products, from k
// = 0.
Doubles multiply(const Matrix& a, const Matrix& b, Extents extents, Bounds& prefix_range);

}  // namespace numoracle::oracle::rules
