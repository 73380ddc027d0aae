#include "numeric/shape.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle {

std::int64_t element_count(const Shape& shape) {
  if (shape.size() > max_rank) {
    throw InputError("a shape has {} axes; the limit is {}", shape.size(), max_rank);
  }
  // The other extents of an empty array are limited too, so that its strides cannot overflow.
  std::int64_t without_zeros = 1;
  bool empty = false;
  for (const std::int64_t extent : shape) {
    if (extent < 0) {
      throw InputError("the shape {} has a negative extent", to_string(shape));
    }
    if (extent > max_elements / without_zeros) {
      throw InputError("the shape {} is past the limit of {} elements", to_string(shape),
                       with_commas(max_elements));
    }
    empty = empty || extent == 0;
    without_zeros *= extent == 0 ? 1 : extent;
  }
  return empty ? 0 : without_zeros;
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

Shape unravel(std::int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

std::string to_string(const Shape& shape) {
  std::vector<std::string> extents;
  for (const std::int64_t extent : shape) {
    extents.push_back(std::to_string(extent));
  }
  return fmt::format("[{}]", join(extents, ", "));
}

}  // namespace numoracle
