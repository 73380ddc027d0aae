// Decides which of the toolkit's headers to compile. `used` holds those that declare something
// that the kernels need.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "mutators/clang/parse.hpp"

namespace numoracle::mutators::clang {

// The #include directives to blank. Large headers, such as CUB's, take seconds to compile, and some
// are for the host alone.
std::vector<Span> unneeded_includes(const Parse& parse, const std::set<CXFile>& used);

// Directives that include the narrow types, which may have come through a header that is blanked.
std::string type_includes(const std::set<CXFile>& used);

}  // namespace numoracle::mutators::clang
