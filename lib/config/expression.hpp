// The numbers and expressions in a config.
#pragma once

#include <cstdint>

#include "config/config.hpp"

namespace numoracle::config {

// A number, a truth value, or an expression in a string.
double evaluate_number(const json::Value& value, const Numbers& numbers);

// The same, which must be a whole number within the limits.
std::int64_t evaluate_integer(const json::Value& value, const Numbers& numbers, std::int64_t lowest,
                              std::int64_t highest);

// The sizes of the types, a shape's own numbers, and then the "values" of `settings` in order.
// Values that use sm_count are left out unless `multiprocessors` is given.
Numbers named_numbers(const json::Value& settings, const std::map<std::string, Format>& types,
                      const Numbers& shape, std::optional<int> multiprocessors = std::nullopt);

// The same for a bound shape, with the defaults of the reference's scalar inputs.
Numbers numbers_of(const SubjectConfig& subject, const json::Value& settings,
                   const ShapeConfig& shape, std::optional<int> multiprocessors = std::nullopt);

// The text with each identifier that `replacements` has replaced, unless it follows "::".
std::string substitute(std::string_view text,
                       const std::map<std::string, std::string>& replacements);

// 80 or "sm_80".
int read_architecture(const json::Value& value);

Format read_format(const json::Value& value, const std::map<std::string, Format>& types = {});

}  // namespace numoracle::config
