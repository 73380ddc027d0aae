// JSON values to and from text. The only user of nlohmann_json, which is slow to compile.
#include <nlohmann/json.hpp>
#include <set>

#include "support/error.hpp"
#include "support/json.hpp"

namespace numoracle::json {
namespace {

using Library = nlohmann::json;

// Tells how far the parser has read, which its events do not.
struct CountingIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char* at;
  std::size_t* consumed;

  reference operator*() const { return *at; }
  bool operator==(const CountingIterator& other) const { return at == other.at; }
  CountingIterator& operator++() {
    ++at;
    ++*consumed;
    return *this;
  }
};

std::string scalar_text(const Library& scalar) {
  return scalar.dump(-1, ' ', false, Library::error_handler_t::replace);
}

void write(const Value& value, int indent, int depth, std::string& text) {
  const auto new_line = [&](int level) {
    if (indent >= 0) {
      text.append("\n").append(static_cast<std::size_t>(level) * indent, ' ');
    }
  };
  const auto write_items = [&](const auto& items, std::string_view brackets, auto write_item) {
    text += brackets[0];
    for (const auto& item : items) {
      text += &item == items.data() ? "" : ",";
      new_line(depth + 1);
      write_item(item);
    }
    if (!items.empty()) {
      new_line(depth);
    }
    text += brackets[1];
  };
  if (value.is_array()) {
    write_items(value.array(), "[]",
                [&](const Value& item) { write(item, indent, depth + 1, text); });
  } else if (value.is_object()) {
    write_items(value.object(), "{}", [&](const auto& member) {
      text.append(scalar_text(member.first)).append(indent >= 0 ? ": " : ":");
      write(member.second, indent, depth + 1, text);
    });
  } else if (value.is_string()) {
    text += scalar_text(value.string());
  } else if (value.is_integer()) {
    text += std::to_string(value.integer());
  } else if (value.is_number()) {
    text += scalar_text(value.number());
  } else if (value.is_boolean()) {
    text += value.boolean() ? "true" : "false";
  } else {
    text += "null";
  }
}

// The length of the comment that starts `text`, or zero if none does.
std::size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) {
    return std::min(text.find_first_of("\r\n"), text.size());
  }
  return text.starts_with("/*") ? std::min(text.find("*/", 2), text.size() - 2) + 2 : 0;
}

// Where a comma stands between the last item of an array or object and its closing bracket.
std::vector<std::size_t> trailing_commas(std::string_view text) {
  std::vector<std::size_t> found;
  std::size_t comma = text.npos;  // Set while the last token is a comma that follows an item.
  char last = '[';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (const std::size_t length = next == '/' ? comment_length(text.substr(at)) : 0) {
      at += length - 1;
    } else if (next != ' ' && next != '\n' && next != '\t' && next != '\r') {
      if ((next == ']' || next == '}') && comma != text.npos) {
        found.push_back(comma);
      }
      comma = next == ',' && std::string_view("[{,:").find(last) == text.npos ? at : text.npos;
      last = next;
      for (bool in_string = next == '"'; in_string && ++at < text.size();) {
        in_string = text[at] != '"';
        at += text[at] == '\\' ? 1 : 0;
      }
    }
  }
  return found;
}

}  // namespace

// Builds a value from the parser's events, noting where each part starts.
class Builder {
 public:
  Builder(std::string_view text, std::string_view file)
      : text_(text), file_(std::make_shared<std::string>(file)) {}

  Value build() {
    const CountingIterator first{text_.data(), &consumed_};
    const CountingIterator last{text_.data() + text_.size(), &consumed_};
    Library::sax_parse(first, last, this, Library::input_format_t::json, true, true);
    return std::move(result_);
  }

  bool null() { return add(located({})); }
  bool boolean(bool value) { return add(located(value)); }
  bool number_integer(std::int64_t value) { return add_number(value); }
  bool number_unsigned(std::uint64_t value) {
    return add_number(value > INT64_MAX ? Value(static_cast<double>(value)) : Value(value));
  }
  bool number_float(double value, const std::string& /*text*/) { return add_number(value); }
  bool string(std::string& value) { return add(located(std::move(value))); }
  bool binary(Library::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Object()); }
  bool start_array(std::size_t /*size*/) { return open(Array()); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    const Value here = located({});
    if (!open_.back().keys.insert(name).second) {
      here.fail(fmt::format("the key '{}' is given twice", name));
    }
    std::get<Object>(open_.back().value.data_).emplace_back(std::move(name), Value());
    return true;
  }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const std::exception& error) {
    skip_separators();
    const char next = cursor_ < text_.size() ? text_[cursor_] : '\0';
    std::string_view cause = error.what();
    if (const std::size_t dash = cause.find(" - "); dash != cause.npos) {
      cause.remove_prefix(dash + 3);
    }
    if (next == '\'' || text_.substr(cursor_).starts_with("“")) {
      cause = "strings need plain double quotes";
    } else if (next == '#') {
      cause = "comments start with //";
    }
    constexpr std::size_t longest_shown = 200;
    located({}).fail(fmt::format("bad JSON: {}", cause.substr(0, longest_shown)));
  }

 private:
  struct Open {
    Value value;
    std::set<std::string> keys;
  };

  void advance_to(std::size_t end) {
    for (; cursor_ < std::min(end, text_.size()); ++cursor_) {
      column_ = text_[cursor_] == '\n' ? 1 : column_ + 1;
      line_ += text_[cursor_] == '\n' ? 1 : 0;
    }
  }

  // Moves to the start of the next token.
  void skip_separators() {
    while (cursor_ < text_.size()) {
      const std::string_view rest = text_.substr(cursor_);
      const bool is_separator = std::string_view(" \t\r\n,:").find(rest[0]) != rest.npos;
      const std::size_t length = is_separator ? 1 : comment_length(rest);
      if (length == 0) {
        break;
      }
      advance_to(cursor_ + length);
    }
  }

  Value located(Value value, std::size_t read_ahead = 0) {
    skip_separators();
    value.file_ = file_;
    value.line_ = line_;
    value.column_ = column_;
    advance_to(consumed_ - read_ahead);
    return value;
  }

  // The parser finds the end of a number by reading one character past it.
  bool add_number(Value value) { return add(located(std::move(value), 1)); }

  bool add(Value value) {
    if (open_.empty()) {
      result_ = std::move(value);
    } else if (auto* items = std::get_if<Array>(&open_.back().value.data_)) {
      items->push_back(std::move(value));
    } else {
      std::get<Object>(open_.back().value.data_).back().second = std::move(value);
    }
    return true;
  }

  bool open(Value container) {
    open_.push_back({located(std::move(container)), {}});
    if (open_.size() > max_depth) {
      open_.back().value.fail(fmt::format("nested deeper than the limit of {}", max_depth));
    }
    return true;
  }

  bool close() {
    advance_to(consumed_);
    Value container = std::move(open_.back().value);
    open_.pop_back();
    return add(std::move(container));
  }

  std::string_view text_;
  std::shared_ptr<const std::string> file_;
  std::size_t consumed_ = 0;
  std::size_t cursor_ = 0;
  int line_ = 1;
  int column_ = 1;
  std::vector<Open> open_;
  Value result_;
};

Value parse(std::string_view text, std::string_view file) {
  const std::vector<std::size_t> commas = trailing_commas(text);
  if (commas.empty()) {
    return Builder(text, file).build();
  }
  // The library takes no trailing comma. A space in its place keeps every line and column.
  std::string strict(text);
  for (const std::size_t comma : commas) {
    strict[comma] = ' ';
  }
  return Builder(strict, file).build();
}

std::string Value::dump(int indent) const {
  std::string text;
  write(*this, indent, 0, text);
  return text;
}

}  // namespace numoracle::json
