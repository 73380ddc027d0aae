// Finds the functions that the kernels call, which are the ones to mutate.
#pragma once

#include <span>
#include <vector>

#include "mutators/clang/parse.hpp"

namespace numoracle::mutators::clang {

// The definitions of the project's functions that the kernels call, directly or from within a
// library's templates. The first kernel is the first, and each comes after its caller.
std::vector<Cursor> reached_functions(const Parse& parse, std::span<const Cursor> kernels);

}  // namespace numoracle::mutators::clang
