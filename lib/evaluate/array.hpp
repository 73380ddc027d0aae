// Provides the f64 value of one node, loops over it, and the operations that only move its
// elements.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ir/program.hpp"

namespace numoracle::evaluate {

// The elements are in row-major order. Copies share their elements, which start out unset.
class Array {
 public:
  Array() = default;
  explicit Array(Shape shape)
      : shape_(std::move(shape)), size_(element_count(shape_)), elements_(new double[size_]) {}

  // Gives a `view` whose elements are not made until they are read. Only reshaped() and run() work
  // on it. A convolution's windows would otherwise take many times the memory of its input.
  static Array unmade_view(const ir::Node& view, const Array& operand);

  const Shape& shape() const { return shape_; }
  std::int64_t size() const { return size_; }
  double* data() const { return elements_.get(); }
  std::span<double> part(std::int64_t first, std::int64_t last) const {
    return {data() + first, data() + last};
  }

  // Gives `count` elements from `first` on, and uses `buffer` if they have to be made.
  const double* run(std::int64_t first, std::int64_t count, std::vector<double>& buffer) const;

  Array reshaped(Shape shape) const {
    Array result = *this;
    result.shape_ = std::move(shape);
    return result;
  }

 private:
  Shape shape_;
  std::int64_t size_ = 0;
  std::shared_ptr<double[]> elements_;
  const ir::Node* view_ = nullptr;  // If this is set, the elements are those of its operand.
};

using Arrays = std::vector<Array>;

// Calls body(first, last) on parts of [0, count), on several threads if there is enough to do.
// `cost` is the work of one item, in elements.
void in_parts(std::int64_t count, std::int64_t cost,
              const std::function<void(std::int64_t, std::int64_t)>& body);

// This is an array seen as [outer, length, inner], where `length` is the extent of one axis.
struct Lines {
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;

  Lines(const Shape& shape, int axis);
};

// Gives the strides at which an array of shape `from` is read when it is broadcast to `to`.
Shape broadcast_strides(const Shape& from, const Shape& to);

// Reads the elements from `first` on of a strided view of `source` with the shape `shape`.
void read_strided(const double* source, const Shape& shape, const Shape& strides,
                  std::int64_t first, std::span<double> values);

Array view(const ir::Node& node, const Array& operand);
Array concat(const ir::Node& node, const Arrays& operands);
Array gather(const ir::Node& node, const Array& values, const Array& indices);
Array take(const ir::Node& node, const Array& table, const Array& indices);
// This is `scatter` or `scatter_add`. Of several values that go to one place, the last stays.
Array scatter(const ir::Node& node, const Array& base, const Array& indices, const Array& values);

}  // namespace numoracle::evaluate
