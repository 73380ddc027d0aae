// Sees the shapes in which tensors were given as the shapes that a reference declares.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "reference/reference.hpp"

namespace numoracle::check {

using TensorTypes = std::map<std::string, reference::TensorType>;

// Changes the shapes in `types` where that can mean only one thing, and returns notes that say how.
// A shape that cannot be made to fit stays as it is, so that the error then names its tensor.
// If `repeats_rows`, a tensor may come out larger than it was given, and is then to be repeated.
std::vector<std::string> adapt_shapes(const reference::Reference& reference,
                                      const reference::Bindings& bindings, bool repeats_rows,
                                      TensorTypes& types);

}  // namespace numoracle::check
