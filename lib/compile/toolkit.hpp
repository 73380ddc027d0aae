// Finds the CUDA Toolkit, and holds the stand-ins for the headers that a kernel cannot have.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/embedded.hpp"

namespace numoracle::compile {

struct Toolkit {
  std::string root;
  std::vector<std::string> include_folders;
  std::string nvrtc;  // The library's path.
  std::string nvcc;   // The path is empty if the toolkit has no nvcc.
};

// Where a toolkit is looked for, in order. CUDA_HOME or CUDA_PATH, if set, comes first.
std::vector<std::string> toolkit_roots();

std::optional<Toolkit> toolkit_at(const std::string& root);
std::optional<Toolkit> find_toolkit();

// Throws EnvironmentError, saying how to get one.
const Toolkit& toolkit();

// Small versions of PyTorch's headers, by the name that includes them, such as "c10/util/Half.h".
// The mutators and the compiler both use them.
EmbeddedFiles torch_stand_ins();

// The device side of the standard library, which NVRTC lacks, such as "cstdint".
EmbeddedFiles standard_stand_ins();

}  // namespace numoracle::compile
