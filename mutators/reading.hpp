// Holds all that libclang tells of a request. Only the folder clang/ touches libclang.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "compile/analysis.hpp"
#include "mutators/syntax/tree.hpp"

namespace numoracle::mutators {

// The functions point into the files, so a reading stays where it was filled.
struct Reading {
  edit::Sources replaced;  // These texts are read in place of the files that have their names.
  std::deque<SourceFile> files;  // The main file is the first.
  std::deque<FunctionTree> functions;
  compile::Unit unit;
  compile::Dependencies dependencies;
  std::vector<compile::Signature> signatures;
  std::vector<std::string> warnings;             // They tell of lost sites.
  std::vector<std::string> missing_headers;      // These are warnings too.
  std::map<std::string, bool> kernels_in_reach;  // See compile::Analysis.
};

void read_kernels(const compile::AnalysisRequest& request, Reading& reading);

}  // namespace numoracle::mutators
