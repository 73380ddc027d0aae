// From the flags of a user's nvcc command to the options that bear on PTX.
#pragma once

#include <string>
#include <vector>

#include "compile/unit.hpp"

namespace numoracle::compile {

// Options that NVRTC and nvcc both take. Where flags disagree the last wins, the edit's over the
// unit's. Flags for the host compiler, the assembler and the linker are left out; one that nvcc
// would not know is an InputError, since a misspelt flag would test other code than is shipped.
std::vector<std::string> device_options(const Unit& unit,
                                        const std::vector<std::string>& edit_flags);

}  // namespace numoracle::compile
