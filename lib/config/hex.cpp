#include "config/hex.hpp"

#include <charconv>

namespace numoracle::config {

void append_hex(std::span<const std::byte> bytes, std::string& text) {
  constexpr std::string_view digits = "0123456789abcdef";
  for (const std::byte byte : bytes) {
    text += digits[static_cast<std::size_t>(byte) / 16];
    text += digits[static_cast<std::size_t>(byte) % 16];
  }
}

std::string bytes_from_hex(const json::Value& text) {
  const std::string& hex = text.string();
  std::string bytes;
  bytes.reserve(hex.size() / 2);
  for (std::size_t at = 0; at < hex.size(); at += 2) {
    unsigned char byte = 0;
    const char* end = hex.data() + at + 2;
    if (at + 2 > hex.size() || std::from_chars(&hex[at], end, byte, 16).ptr != end) {
      text.fail("this embedded file is damaged");
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace numoracle::config
