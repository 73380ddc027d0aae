// JSON values that remember where they were written, so that every error has a place.
// nlohmann_json reads and writes the text, in json_text.cpp.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace numoracle::json {

class Value;
using Array = std::vector<Value>;
using Object = std::vector<std::pair<std::string, Value>>;  // In written order.

class Value {
 public:
  Value();
  Value(bool value);
  Value(std::int64_t value);
  template <std::integral Integer>
  Value(Integer value) : Value(static_cast<std::int64_t>(value)) {}
  Value(double value);  // NaN and the infinities are written as null.
  Value(const char* value);
  Value(std::string_view value);
  Value(std::string value);
  Value(const std::vector<std::string>& values);
  Value(Array value);
  Value(Object value);
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  bool is_null() const;
  bool is_boolean() const;
  bool is_integer() const;
  bool is_number() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  // Each of these fails, with the place, on a value of another type.
  bool boolean() const;
  std::int64_t integer() const;
  double number() const;
  const std::string& string() const;
  std::vector<std::string> strings() const;  // An array of strings, or one string.
  const Array& array() const;
  const Object& object() const;
  Array& array();
  Object& object();

  const Value& at(std::string_view key) const;    // Fails if the key is missing.
  const Value* find(std::string_view key) const;  // Null if the key is missing.
  void set(std::string_view key, Value value);    // Adds or replaces a member.

  // Fails on any other key, suggesting the nearest.
  void allow_keys(const std::vector<std::string>& keys) const;

  // Throws InputError: "FILE:LINE:COLUMN: cause".
  [[noreturn]] void fail(std::string_view cause) const;
  std::string place() const;
  std::string file() const;  // Empty unless the value was parsed.

  // On one line, or indented. Bytes that are not UTF-8 become U+FFFD.
  std::string dump(int indent = -1) const;

 private:
  friend class Builder;

  std::variant<std::monostate, bool, std::int64_t, double, std::string, Array, Object> data_;
  std::shared_ptr<const std::string> file_;
  int line_ = 0;
  int column_ = 0;
};

inline constexpr int max_depth = 64;

// Comments and trailing commas are allowed; a repeated key is an error. `file` is for errors.
Value parse(std::string_view text, std::string_view file);

}  // namespace numoracle::json
