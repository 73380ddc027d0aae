// Runs every operator over the functions that the kernels reach, and names the edits.
#pragma once

#include <string>
#include <vector>

#include "mutators/reading.hpp"

namespace numoracle::mutators {

// An edit that was not made, because its text is in the body of one of the project's macros.
struct HiddenEdit {
  edit::Edit edit;  // It has no id and no replacements.
  std::string macro;
};

struct Edits {
  std::vector<edit::Edit> made;  // In source order.
  std::vector<HiddenEdit> hidden;
};

// All of them, whatever the request's limits, so that no limit changes an id.
Edits find_edits(const compile::AnalysisRequest& request, const Reading& reading);

}  // namespace numoracle::mutators
