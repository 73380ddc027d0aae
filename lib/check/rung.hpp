// The rungs of the ladder on which a reference's sites are decided.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace numoracle::check {

// Asking for a rung admits those before it too.
enum class Rung {
  exact,     // No site rounds.
  eager,     // Every site rounds.
  sites,     // One subset of the sites rounds, for every element.
  anywhere,  // Each site is read as `allow`.
};

std::vector<std::string> rung_names();
std::string_view name_of(Rung rung);
Rung parse_rung(const std::string& name);

}  // namespace numoracle::check
