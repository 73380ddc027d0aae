// These work on short lists of names, such as those of oracles, subjects or input groups.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace numoracle::score {

using Names = std::vector<std::string>;

bool has_name(const Names& names, std::string_view name);

// Appends a name, unless the list has it already.
void add_once(Names& names, const std::string& name);

// Spells out the first few names, and says how many more there are.
std::string some_of(Names names);

}  // namespace numoracle::score
