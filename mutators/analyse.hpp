// Reads a kernel with libclang: what it needs to compile, its parameters, and its edits.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "compile/analysis.hpp"

namespace numoracle::mutators {

// Throws InputError if the source or a kernel is missing or does not parse, and EnvironmentError
// if libclang or the toolkit is missing. Safe to call from several threads at once.
compile::Analysis analyse(const compile::AnalysisRequest& request);

}  // namespace numoracle::mutators
