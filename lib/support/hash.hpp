// Content hashes (XXH3), the same on every machine.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace numoracle {

// Pass an earlier hash as `seed` to chain several parts.
std::uint64_t hash64(std::span<const std::byte> bytes, std::uint64_t seed = 0);
std::uint64_t hash64(std::string_view text, std::uint64_t seed = 0);

// 128 bits, as 32 hexadecimal digits.
std::string digest(std::string_view text);

}  // namespace numoracle
