// The extents of a row-major array.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace numoracle {

using Shape = std::vector<std::int64_t>;  // A scalar's shape is empty.

inline constexpr std::size_t max_rank = 8;
inline constexpr std::int64_t max_elements = std::int64_t{1} << 32;

// Throws InputError on a negative extent, or past max_rank or max_elements.
std::int64_t element_count(const Shape& shape);

// The strides count elements, and not bytes.
Shape row_major_strides(const Shape& shape);

// Returns the index of the element at a row-major position.
Shape unravel(std::int64_t position, const Shape& shape);

// Writes a shape like "[4, 1000]".
std::string to_string(const Shape& shape);

}  // namespace numoracle
