// Converts values to and from the bits that store them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "numeric/format.hpp"

namespace numoracle {

double decode(std::uint64_t bits, Format format);

// `value` must be one of the format's, as round_to returns it. As on the GPU, NaN becomes +6 in
// e2m1 and 0 in an integer.
std::uint64_t encode(double value, Format format);

// These two are vectorised, and work on values.size() little-endian elements.
void decode(const std::byte* stored, Format format, std::span<double> values);
void encode(std::span<const double> values, Format format, std::byte* stored);

}  // namespace numoracle
