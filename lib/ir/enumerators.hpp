// Lists the members of an enum from its table of traits, so that there is no list to keep in step.
#pragma once

#include <array>
#include <cstddef>

namespace numoracle::ir {

// `traits_of(Enum)` must give an empty name past the last member, and only there.
template <typename Enum>
constexpr auto enumerators() {
  constexpr std::size_t count = [] {
    std::size_t named = 0;
    while (!traits_of(static_cast<Enum>(named)).name.empty()) {
      ++named;
    }
    return named;
  }();
  std::array<Enum, count> all{};
  for (std::size_t index = 0; index < count; ++index) {
    all[index] = static_cast<Enum>(index);
  }
  return all;
}

}  // namespace numoracle::ir
