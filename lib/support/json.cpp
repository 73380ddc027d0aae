#include "support/json.hpp"

#include <algorithm>
#include <cmath>

#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::json {
namespace {

[[noreturn]] void wrong_type(const Value& value, std::string_view expected) {
  if (value.is_array() || value.is_object()) {
    value.fail(fmt::format("expected {}, found {}", expected,
                           value.is_array() ? "an array" : "an object"));
  }
  constexpr std::size_t longest_shown = 60;
  value.fail(fmt::format("expected {}, found {}", expected, value.dump().substr(0, longest_shown)));
}

template <typename Type, typename Data>
const Type& get(const Value& value, const Data& data, std::string_view expected) {
  const Type* held = std::get_if<Type>(&data);
  if (held == nullptr) {
    wrong_type(value, expected);
  }
  return *held;
}

}  // namespace

Value::Value() = default;
Value::Value(bool value) : data_(value) {}
Value::Value(std::int64_t value) : data_(value) {}
Value::Value(double value) : data_(value) {}
Value::Value(const char* value) : data_(std::string(value)) {}
Value::Value(std::string_view value) : data_(std::string(value)) {}
Value::Value(std::string value) : data_(std::move(value)) {}
Value::Value(const std::vector<std::string>& values) : data_(Array(values.begin(), values.end())) {}
Value::Value(Array value) : data_(std::move(value)) {}
Value::Value(Object value) : data_(std::move(value)) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

bool Value::is_null() const {
  return std::holds_alternative<std::monostate>(data_);
}

bool Value::is_boolean() const {
  return std::holds_alternative<bool>(data_);
}

bool Value::is_integer() const {
  return std::holds_alternative<std::int64_t>(data_);
}

bool Value::is_number() const {
  return is_integer() || std::holds_alternative<double>(data_);
}

bool Value::is_string() const {
  return std::holds_alternative<std::string>(data_);
}

bool Value::is_array() const {
  return std::holds_alternative<Array>(data_);
}

bool Value::is_object() const {
  return std::holds_alternative<Object>(data_);
}

bool Value::boolean() const {
  return get<bool>(*this, data_, "true or false");
}

std::int64_t Value::integer() const {
  const double* real = std::get_if<double>(&data_);
  if (real != nullptr && std::abs(*real) <= 0x1p53 && *real == std::floor(*real)) {
    return static_cast<std::int64_t>(*real);
  }
  return get<std::int64_t>(*this, data_, "an integer");
}

double Value::number() const {
  return is_integer() ? static_cast<double>(integer()) : get<double>(*this, data_, "a number");
}

const std::string& Value::string() const {
  return get<std::string>(*this, data_, "a string");
}

std::vector<std::string> Value::strings() const {
  if (is_string()) {
    return {string()};
  }
  std::vector<std::string> texts;
  for (const Value& item : get<Array>(*this, data_, "an array of strings")) {
    texts.push_back(item.string());
  }
  return texts;
}

const Array& Value::array() const {
  return get<Array>(*this, data_, "an array");
}

const Object& Value::object() const {
  return get<Object>(*this, data_, "an object");
}

Array& Value::array() {
  return const_cast<Array&>(std::as_const(*this).array());
}

Object& Value::object() {
  return const_cast<Object&>(std::as_const(*this).object());
}

const Value& Value::at(std::string_view key) const {
  const Value* member = find(key);
  if (member == nullptr) {
    fail(fmt::format("this object needs the key '{}'", key));
  }
  return *member;
}

const Value* Value::find(std::string_view key) const {
  const Object& members = object();
  const auto found = std::ranges::find(members, key, &Object::value_type::first);
  return found == members.end() ? nullptr : &found->second;
}

void Value::set(std::string_view key, Value value) {
  if (is_null()) {
    data_ = Object();
  }
  if (const Value* member = find(key)) {
    *const_cast<Value*>(member) = std::move(value);
  } else {
    std::get<Object>(data_).emplace_back(key, std::move(value));
  }
}

void Value::allow_keys(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : object()) {
    if (std::ranges::find(keys, key) == keys.end()) {
      value.fail(fmt::format("unknown key '{}'{}", key, suggestion(key, keys)));
    }
  }
}

void Value::fail(std::string_view cause) const {
  throw InputError("{}{}{}", place(), file_ ? ": " : "", cause);
}

std::string Value::place() const {
  return file_ ? fmt::format("{}:{}:{}", *file_, line_, column_) : "";
}

std::string Value::file() const {
  return file_ ? *file_ : "";
}

}  // namespace numoracle::json
