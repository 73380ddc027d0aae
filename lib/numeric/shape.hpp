// The extents of a row-major array.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace numoracle {

using Shape = std::vector<std::int64_t>;  // Empty for a scalar.

inline constexpr std::size_t max_rank = 8;
inline constexpr std::int64_t max_elements = std::int64_t{1} << 32;

// Throws InputError on a negative extent, or past max_rank or max_elements.
std::int64_t element_count(const Shape& shape);

// In elements.
Shape row_major_strides(const Shape& shape);

// The index of the element at a row-major position.
Shape unravel(std::int64_t position, const Shape& shape);

// "[4, 1000]"
std::string to_string(const Shape& shape);

}  // namespace numoracle
