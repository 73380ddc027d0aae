// Finds the comments of a CUDA source that may be addressed to numoracle.
#pragma once

#include <deque>
#include <vector>

#include "edit/raw_edits.hpp"
#include "mutators/syntax/source.hpp"

namespace numoracle::mutators {

// A comment in a branch of an #if that was not taken is left out.
std::vector<edit::SourceComment> find_comments(const std::deque<SourceFile>& files);

}  // namespace numoracle::mutators
