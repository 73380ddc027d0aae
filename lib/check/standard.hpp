// The std: references take PyTorch's `dim` and `reduction`. This turns those into their own
// options.
#pragma once

#include <string>
#include <vector>

#include "check/request.hpp"

namespace numoracle::check {

bool is_standard(const reference::Reference& reference);

// Rewrites the request's settings, and the shapes of its tensors. Adds a note for what it assumes.
Request with_own_options(Request request, std::vector<std::string>& notes);

}  // namespace numoracle::check
