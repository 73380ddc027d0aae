// Lets a config have a key in another letter case, where that is not ambiguous.
#pragma once

#include "reference/reference.hpp"
#include "support/json.hpp"

namespace numoracle::config {

// Puts numoracle's own keys in lower case, throughout a campaign or a kernel. Keys that the user
// names, such as dimensions and buffers, stay as they are.
void lower_own_keys(json::Value& config);

// Spells a key of the kernel as the reference spells the dimension, type or tensor that it names.
// A key that the kernel's expressions mention is a name of its own, and stays.
void adopt_declared_names(json::Value& kernel, const reference::Reference& reference);

}  // namespace numoracle::config
