#include "reference/source.hpp"

#include <algorithm>
#include <string_view>

#include "support/error.hpp"

namespace numoracle::reference {
namespace {

std::string_view line_of(std::string_view text, int line) {
  for (int skipped = 1; skipped < line; ++skipped) {
    const std::size_t end = text.find('\n');
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  }
  return text.substr(0, text.find('\n'));
}

bool continues_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0) == 0x80;
}

// Shows the part of a line around a column, and a caret under that column.
std::string excerpt(std::string_view line, int column) {
  constexpr int reach = 100;
  std::string shown;
  std::string caret;
  int current = 0;
  for (const char byte : line) {
    const bool starts_character = !continues_character(byte);
    current += starts_character ? 1 : 0;
    if (current < column - reach || current > column + reach) {
      continue;
    }
    const bool is_control = static_cast<unsigned char>(byte) < ' ' || byte == '\x7f';
    shown += is_control && byte != '\t' ? '?' : byte;
    if (starts_character && current < column) {
      caret += byte == '\t' ? '\t' : ' ';
    }
  }
  return fmt::format("  {}\n  {}^", shown, caret);
}

}  // namespace

void ReferenceText::raise(ir::Location where, const std::string& message) const {
  const std::string pointer = excerpt(line_of(text, where.line), where.column);
  if (file.empty()) {
    throw InputError("{}\n{}", message, pointer);
  }
  throw InputError("{}:{}:{}: {}\n{}", file, where.line, where.column, message, pointer);
}

}  // namespace numoracle::reference
