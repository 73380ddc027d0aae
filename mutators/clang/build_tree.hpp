// Turns clang's syntax tree of a function into the tree that the operators use.
#pragma once

#include <deque>
#include <span>

#include "mutators/clang/parse.hpp"

namespace numoracle::mutators::clang {

// Adds one tree for each definition. A function must come before the lambdas in it.
void build_trees(const Parse& parse, std::span<const Cursor> definitions,
                 std::deque<FunctionTree>& functions);

}  // namespace numoracle::mutators::clang
