// What a bundle keeps of one implementation, in a form that any machine can run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "edit/edit.hpp"
#include "support/json.hpp"

namespace numoracle::campaign {

struct Analysed {
  edit::Sources sources;
  std::vector<edit::Edit> edits;  // These are the generated variants and mutants that were chosen.
  std::vector<edit::Edit> permitted;  // These are no mutants, since the reference permits them.
  std::vector<std::string> warnings;
  json::Value code;  // It has all that the language's worker needs to build the implementation.
  std::optional<std::string> state;  // It holds for this machine only, so no bundle keeps it.
};

json::Value to_json(const Analysed& analysed);
Analysed analysed_from_json(const json::Value& value);

}  // namespace numoracle::campaign
