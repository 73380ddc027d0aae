// Holds a tensor while it is being made, and the numbers that steer the making.
#pragma once

#include <limits>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "inputs/portable.hpp"
#include "support/json.hpp"
#include "tensor/tensor.hpp"

namespace numoracle::inputs {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

using Numbers = std::map<std::string, double>;

// This is a number that a group or a recipe takes.
struct NumberOption {
  std::string name;
  // It is NaN if the number has to be written, or follows from something else.
  double fallback = 0;
  double lowest = -1e300;
  double highest = 1e300;

  // Returns `value`, or fails at `written` if it is out of range.
  double checked(double value, const json::Value& written) const;
};

// Rows run along the last axis.
struct TensorDraft {
  TensorDraft(Format its_format, Shape its_shape, std::uint64_t seed);

  std::size_t rows() const { return width == 0 ? 0 : values.size() / width; }
  std::span<double> row(std::size_t index) { return {values.data() + index * width, width}; }

  // A finite value stays finite: one past the format's range becomes its largest.
  Tensor rounded() const;

  Format format;
  Shape shape;
  std::size_t width;
  std::vector<double> values;
  portable::Random random;
};

// Takes each finite value v to mean + scale·v, with the numbers of those names.
void rescale(TensorDraft& draft, const Numbers& numbers);

}  // namespace numoracle::inputs
