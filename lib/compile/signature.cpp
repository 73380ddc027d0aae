#include "compile/signature.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

namespace numoracle::compile {
namespace {

// These are in the order of Parameter::Kind.
constexpr std::array<std::string_view, 6> kind_names = {"pointer", "signed", "unsigned",
                                                        "boolean", "real",   "aggregate"};

// JSON has no infinity, which is a common default for a limit.
json::Value number_to_json(double number) {
  return std::isfinite(number) ? json::Value(number) : json::Value(std::to_string(number));
}

double number_from_json(const json::Value& value) {
  return value.is_string() ? std::strtod(value.string().c_str(), nullptr) : value.number();
}

std::size_t bytes_from_json(const json::Value& value) {
  constexpr std::int64_t most = 32764;  // CUDA's limit for all of a kernel's parameters.
  if (value.integer() < 0 || value.integer() > most) {
    value.fail("a kernel's parameters take from 0 to 32,764 bytes");
  }
  return static_cast<std::size_t>(value.integer());
}

json::Value parameter_to_json(const Parameter& parameter) {
  json::Value value = json::Object{};
  value.set("name", parameter.name);
  value.set("type", parameter.type);
  value.set("kind", kind_names.at(static_cast<std::size_t>(parameter.kind)));
  value.set("size", parameter.size);
  value.set("offset", parameter.offset);
  value.set("points_to_const", parameter.points_to_const);
  if (parameter.bits) {
    value.set("bits", json::Array{parameter.bits->first, parameter.bits->count});
  }
  if (parameter.format) {
    value.set("format", name_of(*parameter.format));
  }
  if (parameter.default_value) {
    value.set("default", number_to_json(*parameter.default_value));
  }
  if (!parameter.fields.empty()) {
    value.set("fields", to_json(parameter.fields));
  }
  if (!parameter.pointee.empty()) {
    value.set("pointee", to_json(parameter.pointee));
  }
  return value;
}

Parameter parameter_from_json(const json::Value& value) {
  const auto* kind = std::ranges::find(kind_names, value.at("kind").string());
  if (kind == kind_names.end()) {
    value.at("kind").fail("unknown kind of parameter");
  }
  Parameter parameter;
  parameter.name = value.at("name").string();
  parameter.type = value.at("type").string();
  parameter.kind = static_cast<Parameter::Kind>(kind - kind_names.begin());
  parameter.size = bytes_from_json(value.at("size"));
  parameter.offset = bytes_from_json(value.at("offset"));
  parameter.points_to_const = value.at("points_to_const").boolean();
  if (const json::Value* bits = value.find("bits")) {
    const json::Array& pair = bits->array();
    if (pair.size() != 2) {
      bits->fail("expected a first bit and a count");
    }
    parameter.bits = {static_cast<int>(bytes_from_json(pair[0])),
                      static_cast<int>(bytes_from_json(pair[1]))};
  }
  if (const json::Value* format = value.find("format")) {
    parameter.format = parse_format(format->string());
    if (!parameter.format) {
      format->fail("unknown format");
    }
  }
  if (const json::Value* number = value.find("default")) {
    parameter.default_value = number_from_json(*number);
  }
  if (const json::Value* fields = value.find("fields")) {
    parameter.fields = signature_from_json(*fields);
  }
  if (const json::Value* pointee = value.find("pointee")) {
    parameter.pointee = signature_from_json(*pointee);
  }
  return parameter;
}

}  // namespace

json::Value to_json(const Signature& signature) {
  json::Array parameters;
  for (const Parameter& parameter : signature) {
    parameters.push_back(parameter_to_json(parameter));
  }
  return parameters;
}

Signature signature_from_json(const json::Value& value) {
  Signature signature;
  for (const json::Value& parameter : value.array()) {
    signature.push_back(parameter_from_json(parameter));
  }
  return signature;
}

}  // namespace numoracle::compile
