// All the edits that a front end can make to one implementation, before any is chosen or dropped.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "edit/departure.hpp"
#include "edit/edit.hpp"

namespace numoracle::edit {

// A raw edit has its id already, so that no limit or comment changes an id.
struct RawEdit {
  Edit edit;
  std::optional<Departure> departure;  // Absent if the edit is a fault under any reference.
};

// A mutant that could not be made, because its text is in the body of one of the project's macros.
struct HiddenEdit {
  Edit edit;  // It has no id and no replacements.
  std::string macro;
};

// A comment in the source that may be addressed to numoracle.
struct SourceComment {
  std::string file;
  Position begin;
  int covered_line = 0;  // The line that it ends or, if it stands alone, the next line of code.
  std::string text;      // It has none of the marks that open and close a comment.
};

// The names of operators and of their families.
struct OperatorNames {
  std::vector<std::string> of_mutants;
  std::vector<std::string> of_variants;

  void add(const OperatorNames& others);
};

struct RawEdits {
  std::vector<RawEdit> edits;  // In the order in which they are listed and run.
  std::vector<HiddenEdit> hidden;
  std::vector<std::string> losses;  // A warning for each function that lost sites in another way.
  std::vector<SourceComment> comments;
  std::vector<std::string> functions;  // Those that the kernels reach.
  std::string main_file;    // The file that a range of lines means if it names none; empty for any.
  OperatorNames operators;  // All that the front end has, whether or not they found a site.
};

json::Value to_json(const RawEdits& raw);
RawEdits raw_edits_from_json(const json::Value& value);

}  // namespace numoracle::edit
