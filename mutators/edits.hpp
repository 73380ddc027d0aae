// Runs every operator over the functions that the kernels reach, and names the edits.
#pragma once

#include "edit/raw_edits.hpp"
#include "mutators/reading.hpp"

namespace numoracle::mutators {

// Fills in the edits, in source order, and those that macros hide.
edit::RawEdits find_edits(const compile::AnalysisRequest& request, const Reading& reading);

}  // namespace numoracle::mutators
