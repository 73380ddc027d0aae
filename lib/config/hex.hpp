// Bytes as text that JSON can hold.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "support/json.hpp"

namespace numoracle::config {

void append_hex(std::span<const std::byte> bytes, std::string& text);

// Fails, with the value's place, unless it is a string of pairs of hexadecimal digits.
std::string bytes_from_hex(const json::Value& text);

}  // namespace numoracle::config
