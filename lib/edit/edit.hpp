// A change to a kernel's source text: a mutant or a generated variant.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"

namespace numoracle::edit {

// The bytes of each project file, by its path as reports show it.
using Sources = std::map<std::string, std::string>;

struct Replacement {
  std::string file;
  std::size_t begin = 0;  // Offsets are in bytes, and the end is exclusive.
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
  std::string id;  // It is unique in a campaign, and is kept when the file changes elsewhere.
  Role role = Role::original;
  std::string family;
  std::string operator_name;
  std::string description;  // An example is "round `sum` through bf16".
  std::string function;
  std::string file;
  Position begin;
  Position end;
  std::vector<Replacement> replacements;  // They never overlap, and keep every line's number.
  std::vector<std::string> flags;         // The edit adds these to the compiler's flags.
  std::optional<std::string> suppressed;  // It holds the reason that a skip comment gives.
};

// Whether `name` is the edit's operator or its family.
bool is_made_by(const Edit& edit, std::string_view name);

Sources apply(Sources sources, const Edit& edit);

// Gives the changed lines, each starting with "-" or "+".
std::string diff(const Sources& sources, const Edit& edit);

json::Value to_json(Position position);
Position position_from_json(const json::Value& value);

Sources sources_from_json(const json::Value& value);

json::Value to_json(const Edit& edit);
Edit edit_from_json(const json::Value& value);

json::Value to_json(const std::vector<Edit>& edits);
std::vector<Edit> edits_from_json(const json::Value& value);

}  // namespace numoracle::edit
