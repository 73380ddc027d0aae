// Does for one use of a macro what the preprocessor does first: puts the arguments into the body.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mutators/syntax/source.hpp"

namespace numoracle::mutators {

struct ExpandedText {
  std::string text;  // It is one line, with a space at each end.
  // For each byte that an argument gave, this has the offset in the file of that argument's token.
  std::vector<std::optional<std::size_t>> origins;
};

// Macros in the body and in the arguments stay as they are. Gives nothing for a use that holds a
// directive, or a macro that needs __VA_OPT__.
std::optional<ExpandedText> expand_once(const SourceFile& file, const Expansion& use);

}  // namespace numoracle::mutators
