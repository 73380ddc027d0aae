// Lays out numbers, tables and users' text for a terminal or as Markdown.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace numoracle::report {

inline constexpr std::size_t terminal_width = 100;

// Returns a text such as "97.5%". It never rounds to none or to all.
std::string percent(std::int64_t part, std::int64_t whole);

// Returns a text such as "1,170/1,200 (97.5%)".
std::string ratio(std::int64_t part, std::int64_t whole);

// Returns a text such as "1 mutant" or "1,200 mutants".
std::string counted(std::int64_t count, std::string_view noun);

// Replaces malformed UTF-8, and every control character but tab and newline, with U+FFFD. The
// result is safe in a terminal and legal in XML.
std::string printable(std::string_view text);

// Each of these ends with a newline.
std::string indented(std::string_view text, std::size_t indent);
std::string wrapped(std::string_view text, std::size_t indent = 0);

// Returns the first lines of a text, and cuts short any that is very long.
std::string excerpt(std::string_view text, std::size_t lines);

std::string markdown_text(std::string_view text);
std::string markdown_block(std::string_view text, std::string_view language = "text");

struct Table {
  using Row = std::vector<std::string>;

  Row header;
  std::vector<Row> rows;
  std::size_t label_columns = 1;  // These are aligned left, and the figures after them right.
};

// A table that is too wide is cut into several, and each repeats the labels.
std::string text_table(const Table& table);
std::string markdown_table(const Table& table);

}  // namespace numoracle::report
