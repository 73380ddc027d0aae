// Finds the flags with which a project's build compiles a file, in its compile_commands.json.
#pragma once

#include <string>

#include "compile/nvcc_flags.hpp"

namespace numoracle::compile {

// Adds the flags of the entry for `source`. A header has no entry, and borrows that of the first
// CUDA file that includes it. Gives false if there is neither.
bool read_compile_command(const std::string& database, const std::string& source, NvccFlags& flags);

}  // namespace numoracle::compile
