// Finds the kernels that host code can launch.
#pragma once

#include <vector>

#include "mutators/clang/parse.hpp"

namespace numoracle::mutators::clang {

// Gives the definition of each kernel that `function` names, itself or through the functions and
// variables that it uses, on whatever branch.
std::vector<Cursor> kernels_in_reach(Cursor function);

}  // namespace numoracle::mutators::clang
