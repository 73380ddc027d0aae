// Describes the parameters of a kernel, as its launch must supply them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "numeric/format.hpp"
#include "support/json.hpp"

namespace numoracle::compile {

// A parameter, or a field or array element of one.
struct Parameter {
  enum class Kind { pointer, signed_integer, unsigned_integer, boolean, real, aggregate };

  // Where a bit-field lies, counted from the lowest bit of the byte at `offset`.
  struct Bits {
    int first = 0;
    int count = 0;
  };

  std::string name;
  std::string type;  // The type as C++ spells it, for messages.
  Kind kind = Kind::pointer;
  std::size_t size = 0;
  std::size_t offset = 0;  // The offset within the aggregate that holds it.
  std::optional<Bits> bits;
  // The format of a real, or of the elements that a pointer addresses. It is absent where the type
  // does not tell, as with void*, char* and float4*.
  std::optional<Format> format;
  bool points_to_const = false;
  std::optional<double> default_value;  // A null pointer counts as 0.
  std::vector<Parameter> fields;        // The parts of a struct, a vector type or an array.
  std::vector<Parameter> pointee;       // A pointer to pointers has one of them here.
};

using Signature = std::vector<Parameter>;

json::Value to_json(const Signature& signature);
Signature signature_from_json(const json::Value& value);

}  // namespace numoracle::compile
