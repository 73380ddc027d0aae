// All that libclang tells of a request. clang/ provides it, and nothing else touches libclang.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "compile/analysis.hpp"
#include "mutators/syntax/tree.hpp"

namespace numoracle::mutators {

// The functions point into the files, so a reading stays where it was filled.
struct Reading {
  std::deque<SourceFile> files;  // The main file is the first.
  std::deque<Function> functions;
  compile::Unit unit;
  std::vector<compile::Signature> signatures;
  std::vector<std::string> warnings;         // Of lost sites.
  std::vector<std::string> missing_headers;  // Warnings too.
};

void read_kernels(const compile::AnalysisRequest& request, Reading& reading);

}  // namespace numoracle::mutators
