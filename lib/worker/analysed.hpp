// What is learnt from reading an implementation's source, in a form that any machine can run.
#pragma once

#include <string>
#include <vector>

#include "edit/edit.hpp"
#include "support/json.hpp"

namespace numoracle::worker {

struct Analysed {
  edit::Sources sources;
  std::vector<edit::Edit> edits;  // Generated variants and mutants.
  std::vector<std::string> warnings;
  json::Value code;  // All that the language's worker needs to build it.
};

json::Value to_json(const Analysed& analysed);
Analysed analysed_from_json(const json::Value& value);

}  // namespace numoracle::worker
