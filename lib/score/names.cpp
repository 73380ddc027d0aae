#include "score/names.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"

namespace numoracle::score {

bool has_name(const Names& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

void add_once(Names& names, const std::string& name) {
  if (!has_name(names, name)) {
    names.push_back(name);
  }
}

std::string some_of(Names names) {
  constexpr std::size_t most = 6;
  if (names.size() <= most) {
    return join(names, ", ");
  }
  const std::size_t more = names.size() - most;
  names.resize(most);
  return fmt::format("{} and {} more", join(names, ", "), more);
}

}  // namespace numoracle::score
