// A change to a kernel's source text: a mutant or a generated variant.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/json.hpp"

namespace numoracle::edit {

// The bytes of each project file, by its path as reports show it.
using Sources = std::map<std::string, std::string>;

struct Replacement {
  std::string file;
  std::size_t begin = 0;  // Byte offsets; the end is exclusive.
  std::size_t end = 0;
  std::string text;
};

// Lines and columns count from 1; columns count bytes.
struct Position {
  int line = 0;
  int column = 0;
};

enum class Role { original, variant, mutant };

struct Edit {
  std::string id;  // Unique in a campaign, and kept when the file changes elsewhere.
  Role role = Role::original;
  std::string family;
  std::string operator_name;
  std::string description;  // Such as "round `sum` through bf16".
  std::string function;
  std::string file;
  Position begin;
  Position end;
  std::vector<Replacement> replacements;  // They never overlap, and keep every line's number.
  std::vector<std::string> flags;         // Compiler flags that it adds.
  std::optional<std::string> suppressed;  // The reason in a `numoracle: skip` comment.
};

Sources apply(Sources sources, const Edit& edit);

// The changed lines, each starting with "-" or "+".
std::string diff(const Sources& sources, const Edit& edit);

json::Value to_json(const Edit& edit);
Edit edit_from_json(const json::Value& value);

}  // namespace numoracle::edit
