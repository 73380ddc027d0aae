// Turns a unit's settings into the options that bear on PTX.
#pragma once

#include <string>
#include <vector>

#include "compile/unit.hpp"

namespace numoracle::compile {

// Options that NVRTC and nvcc both take. Where flags disagree the last wins, and an edit's flags
// come after the unit's.
std::vector<std::string> device_options(const Unit& unit,
                                        const std::vector<std::string>& edit_flags);

// Whether the assembler may fuse a product and a sum that the PTX keeps apart.
bool assembler_may_contract(const Unit& unit, const std::vector<std::string>& edit_flags);

}  // namespace numoracle::compile
