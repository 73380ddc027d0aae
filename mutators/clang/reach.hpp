// Which parts of a project's files the kernels need, so that the compiler never sees host code.
#pragma once

#include <span>
#include <vector>

#include "mutators/clang/parse.hpp"

namespace numoracle::mutators::clang {

// The definitions of the project's functions that the kernels call, directly or from within a
// library's templates. The first kernel is the first, and each comes after its caller.
std::vector<Cursor> reached_functions(const Parse& parse, std::span<const Cursor> kernels);

struct Reach {
  std::vector<compile::Unreached> unreached;
  std::vector<Span> kept;     // The declarations that stay.
  std::string type_includes;  // For narrow types, which may have come through a dropped header.
};

// `names` holds text outside the files that may name declarations: the kernels and the defines.
Reach find_reach(const Parse& parse, const std::deque<SourceFile>& files,
                 std::span<const Cursor> functions, std::string_view names);

}  // namespace numoracle::mutators::clang
