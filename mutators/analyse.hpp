// Reads a kernel with libclang: what it needs to compile, its parameters, and its edits.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compile/analysis.hpp"

namespace numoracle::mutators {

// Throws InputError if the source or a kernel is missing or does not parse, and EnvironmentError
// if libclang or the toolkit is missing. Safe to call from several threads at once.
compile::Analysis analyse(const compile::AnalysisRequest& request);

edit::OperatorNames known_operators();

struct Libclang {
  std::string path;
  int version = 0;  // The major version.
};

// The libclang that analyse() uses: $NUMORACLE_LIBCLANG, or else the newest from 19 on. Throws
// EnvironmentError, saying how to get one, if there is none or this build cannot use one.
const Libclang& libclang();
std::optional<Libclang> find_libclang();

}  // namespace numoracle::mutators
