// The parts of a tensor file that a campaign reads. A file may hold gigabytes of which the kernels
// use a corner, so only these parts stay in memory and go into a bundle.
#pragma once

#include <map>
#include <set>
#include <string>

#include "inputs/inputs.hpp"
#include "support/json.hpp"
#include "tensor/file.hpp"

namespace numoracle::config {

// The elements that are read of each tensor, by the tensor's origin.
using UsedElements = std::map<std::string, std::set<inputs::ElementRun>>;

// Describes every tensor of the file, and holds the bytes of the elements that are used.
json::Value make_excerpt(const TensorFile& file, const UsedElements& used);

// The tensors have their whole shapes. An element that the excerpt lacks is zero, and takes no
// memory.
TensorFile open_excerpt(const json::Value& excerpt, const std::string& name);

}  // namespace numoracle::config
