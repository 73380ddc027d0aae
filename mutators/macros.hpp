// Makes the mutants whose sites are in the bodies of the project's macros.
//
// Clang places all that a macro's body holds at the macro's use. So the uses are written out and
// the files are read again. Each mutant then replaces one use by its text with the fault put in,
// and leaves the macro's other uses, which may have other types or be host code, as they are.
#pragma once

#include "mutators/reading.hpp"

namespace numoracle::mutators {

// `raw` has the edits that were found in `reading`. The hidden ones that can be made join them.
void add_edits_in_macros(const compile::AnalysisRequest& request, const Reading& reading,
                         edit::RawEdits& raw);

}  // namespace numoracle::mutators
