#include "report/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "support/text.hpp"

namespace numoracle::report {
namespace {

constexpr std::string_view replacement_character = "\xEF\xBF\xBD";
constexpr std::size_t longest_excerpt_line = 320;

bool is_continuation(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

// Returns the length in bytes of the first character, or 0 if it is malformed or not printable.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) {
    return (lead >= ' ' && lead != 0x7F) || lead == '\n' || lead == '\t' ? 1 : 0;
  }
  const std::size_t length = lead >= 0xF0 ? 4 : (lead >= 0xE0 ? 3 : 2);
  if (lead < 0xC0 || lead > 0xF4 || text.size() < length) {
    return 0;
  }
  std::uint32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!is_continuation(byte)) {
      return 0;
    }
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  // Below these are the overlong forms and, in two bytes, the C1 controls.
  const std::uint32_t lowest = length == 2 ? 0xA0 : (length == 3 ? 0x800 : 0x10000);
  const bool excluded = (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF;
  return code >= lowest && code <= 0x10FFFF && !excluded ? length : 0;
}

std::size_t width_of(std::string_view text) {
  return text.size() - std::count_if(text.begin(), text.end(), is_continuation);
}

std::vector<std::string> lines_of(std::string_view text) {
  while (text.ends_with('\n')) {
    text.remove_suffix(1);
  }
  return split(text, '\n');
}

// Pads the percentages of a column to one width, so that the counts before them line up too.
void align_ratios(std::vector<Table::Row>& rows, std::size_t column) {
  const auto tail = [&](const Table::Row& row) {
    const std::string& cell = row[column];
    return cell.ends_with("%)") ? cell.size() - cell.rfind('(') : 0;
  };
  std::size_t longest = 0;
  for (const Table::Row& row : rows) {
    longest = std::max(longest, tail(row));
  }
  for (Table::Row& row : rows) {
    if (const std::size_t length = tail(row); length > 0) {
      row[column].insert(row[column].size() - length, longest - length, ' ');
    }
  }
}

// A long heading with a hyphen takes two lines.
std::vector<Table::Row> heading_rows(const Table::Row& header) {
  constexpr std::size_t longest_unbroken = 8;
  Table::Row upper;
  Table::Row lower;
  for (const std::string& heading : header) {
    const std::size_t hyphen = heading.find('-');
    const bool breaks = hyphen != std::string::npos && heading.size() > longest_unbroken;
    upper.push_back(breaks ? heading.substr(0, hyphen + 1) : "");
    lower.push_back(breaks ? heading.substr(hyphen + 1) : heading);
  }
  if (lower == header) {
    return {header};
  }
  return {upper, lower};
}

}  // namespace

std::string percent(std::int64_t part, std::int64_t whole) {
  if (part == 0 || part == whole) {
    return part == 0 ? "0%" : "100%";
  }
  const double share = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  if (share < 0.1 || share > 99.9) {
    return share < 0.1 ? "<0.1%" : ">99.9%";
  }
  return fmt::format("{:.1f}%", share);
}

std::string ratio(std::int64_t part, std::int64_t whole) {
  const std::string counts = with_commas(part) + "/" + with_commas(whole);
  return whole == 0 ? counts : fmt::format("{} ({})", counts, percent(part, whole));
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (!text.starts_with("\r\n")) {
      result += length == 0 ? replacement_character : text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string indented(std::string_view text, std::size_t indent) {
  std::string result;
  for (const std::string& line : lines_of(text)) {
    result.append(line.empty() ? 0 : indent, ' ').append(line).append("\n");
  }
  return result;
}

std::string wrapped(std::string_view text, std::size_t indent) {
  std::string result;
  for (const std::string& paragraph : lines_of(text)) {
    std::string line;
    for (const std::string& word : split(paragraph, ' ')) {
      if (!line.empty() && indent + width_of(line) + 1 + width_of(word) > terminal_width) {
        result += indented(line, indent);
        line = indent == 0 ? "" : " ";
      }
      line += (line.empty() ? "" : " ") + word;
    }
    result += indented(line, indent);
  }
  return result;
}

std::string excerpt(std::string_view text, std::size_t lines) {
  std::vector<std::string> kept = lines_of(text);
  if (kept.size() > lines) {
    kept.resize(lines);
    kept.emplace_back("...");
  }
  for (std::string& line : kept) {
    if (line.size() > longest_excerpt_line) {
      line = line.substr(0, longest_excerpt_line) + "...";
    }
  }
  return join(kept, "\n");
}

std::string markdown_text(std::string_view text) {
  const std::string clean = printable(text);
  const auto in_word = [&](std::size_t index) {
    return index < clean.size() && std::isalnum(static_cast<unsigned char>(clean[index])) != 0;
  };
  std::string result;
  for (std::size_t index = 0; index < clean.size(); ++index) {
    const char letter = clean[index];
    const bool marks = std::string_view("\\`*[]<>|&~$#").find(letter) != std::string_view::npos;
    // An underscore inside a word is not emphasis.
    if (marks || (letter == '_' && !(index > 0 && in_word(index - 1) && in_word(index + 1)))) {
      result += '\\';
    }
    result += letter == '\n' ? ' ' : letter;
    // No escape stops a forge from notifying @someone, but a zero-width space does.
    result += letter == '@' ? "&#8203;" : "";
  }
  return result;
}

std::string markdown_block(std::string_view text, std::string_view language) {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) {
    fence += '`';
  }
  return fmt::format("{0}{1}\n{2}{0}\n", fence, language, indented(printable(text), 0));
}

std::string text_table(const Table& table) {
  std::vector<Table::Row> rows = heading_rows(table.header);
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  const std::size_t columns = table.header.size();
  std::vector<std::size_t> widths(columns);
  std::size_t all_widths = 0;
  for (std::size_t column = 0; column < columns; ++column) {
    if (column >= table.label_columns) {
      align_ratios(rows, column);
    }
    for (const Table::Row& row : rows) {
      widths[column] = std::max(widths[column], width_of(row[column]));
    }
    all_widths += widths[column];
  }
  // Close the gaps if that alone makes it fit.
  const bool tight =
      all_widths + 2 * columns > terminal_width && all_widths + columns + 1 <= terminal_width;
  const std::size_t gap = tight ? 1 : 2;

  const auto add_column = [&](std::vector<std::string>& lines, std::size_t column) {
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const std::string& cell = rows[index][column];
      const std::string padding(widths[column] - width_of(cell), ' ');
      lines[index].append(column == 0 ? 2 : gap, ' ');
      lines[index] += column < table.label_columns ? cell + padding : padding + cell;
    }
  };
  std::vector<std::string> labels(rows.size());
  for (std::size_t column = 0; column < table.label_columns; ++column) {
    add_column(labels, column);
  }
  std::vector<std::string> blocks;
  for (std::size_t column = table.label_columns; column < columns || blocks.empty();) {
    std::vector<std::string> lines = labels;
    const std::size_t first = column;
    while (column < columns &&
           (column == first || width_of(lines[0]) + gap + widths[column] <= terminal_width)) {
      add_column(lines, column++);
    }
    for (std::string& line : lines) {
      line.erase(line.find_last_not_of(' ') + 1);
    }
    blocks.push_back(join(lines, "\n") + "\n");
  }
  return join(blocks, "\n");
}

std::string markdown_table(const Table& table) {
  const auto line = [](const Table::Row& row) {
    std::string text = "|";
    for (const std::string& cell : row) {
      text += " " + markdown_text(cell) + " |";
    }
    return text + "\n";
  };
  std::string text = line(table.header) + "|";
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    text += column < table.label_columns ? "---|" : "--:|";
  }
  text += "\n";
  for (const Table::Row& row : table.rows) {
    text += line(row);
  }
  return text;
}

}  // namespace numoracle::report
