#include "config/expression.hpp"

#include <cctype>
#include <charconv>
#include <cmath>

#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::config {
namespace {

bool is_name_letter(unsigned char letter) {
  return std::isalnum(letter) != 0 || letter == '_';
}

}  // namespace

double evaluate_number(const json::Value& value, const Numbers& numbers) {
  if (value.is_boolean()) {
    return value.boolean() ? 1 : 0;
  }
  if (!value.is_string()) {
    return value.number();
  }
  try {
    return reference::evaluate_scalar(value.string(), numbers);
  } catch (const InputError& error) {
    value.fail(error.what());
  }
}

std::int64_t evaluate_integer(const json::Value& value, const Numbers& numbers, std::int64_t lowest,
                              std::int64_t highest) {
  const double number = evaluate_number(value, numbers);
  if (number != std::floor(number)) {
    value.fail(fmt::format("{} is {}, not a whole number; use // or ceil_div to divide",
                           value.dump(), number));
  }
  if (number < static_cast<double>(lowest) || number > static_cast<double>(highest)) {
    const std::string subject = value.is_string() ? value.dump() : "this";
    value.fail(fmt::format("{} is {}; it must be from {} to {}", subject, number, lowest, highest));
  }
  return static_cast<std::int64_t>(number);
}

Numbers named_numbers(const json::Value& settings, const std::map<std::string, Format>& types,
                      const Numbers& shape, std::optional<int> multiprocessors) {
  Numbers numbers = shape;
  const auto add_size = [&](std::string_view name, Format format) {
    numbers[fmt::format("sizeof({})", name)] = static_cast<double>(info(format).bytes);
  };
  for (const std::string& name : format_names()) {
    add_size(name, *parse_format(name));
  }
  add_size("float", Format::f32);
  add_size("int", Format::i32);
  for (const auto& [name, format] : types) {
    add_size(name, format);
  }

  std::map<std::string, std::string> unknown;
  if (multiprocessors) {
    numbers["sm_count"] = *multiprocessors;
  } else {
    unknown["sm_count"] = "";
  }
  if (const json::Value* values = settings.find("values")) {
    for (const auto& [name, value] : values->object()) {
      if (value.is_string() && substitute(value.string(), unknown) != value.string()) {
        unknown[name] = "";
      } else if (!shape.contains(name)) {
        numbers[name] = evaluate_number(value, numbers);
      }
    }
  }
  return numbers;
}

Numbers numbers_of(const SubjectConfig& subject, const json::Value& settings,
                   const ShapeConfig& shape, std::optional<int> multiprocessors) {
  Numbers numbers = named_numbers(settings, subject.types, shape.given, multiprocessors);
  for (const ir::Port& port : shape.program.inputs) {
    if (port.value) {
      numbers.emplace(port.name, *port.value);
    }
  }
  return numbers;
}

std::string substitute(std::string_view text,
                       const std::map<std::string, std::string>& replacements) {
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    std::size_t end = at + 1;
    while (is_name_letter(text[at]) && end < text.size() && is_name_letter(text[end])) {
      ++end;
    }
    const std::string word(text.substr(at, end - at));
    const auto found = replacements.find(word);
    result += found == replacements.end() || result.ends_with("::") ? word : found->second;
    at = end;
  }
  return result;
}

int read_architecture(const json::Value& value) {
  const std::string text = value.is_string() ? lower_case(value.string()) : value.dump();
  const char* first = text.data() + (text.starts_with("sm_") ? 3 : 0);
  const char* last = text.data() + text.size();
  int number = 0;
  if (std::from_chars(first, last, number).ptr != last || number < 50 || number > 999) {
    value.fail(
        fmt::format("expected an architecture such as 80 or \"sm_90\", found {}", value.dump()));
  }
  return number;
}

Format read_format(const json::Value& value, const std::map<std::string, Format>& types) {
  if (const auto type = types.find(value.string()); type != types.end()) {
    return type->second;
  }
  const std::optional<Format> format = parse_format(value.string());
  if (!format) {
    value.fail(fmt::format("unknown format '{}'{}", value.string(),
                           suggestion(value.string(), format_names())));
  }
  return *format;
}

}  // namespace numoracle::config
