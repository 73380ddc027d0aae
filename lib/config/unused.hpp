// Names the parts of a config that apply to nothing, since their author believes they were tested.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace numoracle::config {

// Adds a warning for each listed input group that gives no kernel an input, and for each captured
// tensor that no kernel takes. Throws InputError, naming `path`, if none of a group's tensors fits.
void check_input_groups(Config& config, const std::string& path);

// Gives a warning for each value, dimension or type of the kernel that the reference does not
// declare, and that is not among the names which its implementations have `read`.
std::vector<std::string> unused_names(const SubjectConfig& subject, std::set<std::string> read);

}  // namespace numoracle::config
