#include "check/rung.hpp"

#include <algorithm>
#include <array>

#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::check {
namespace {

constexpr std::array<std::string_view, 4> rungs{"exact", "eager", "sites", "anywhere"};

}  // namespace

std::vector<std::string> rung_names() {
  return {rungs.begin(), rungs.end()};
}

std::string_view name_of(Rung rung) {
  return rungs.at(static_cast<std::size_t>(rung));
}

Rung parse_rung(const std::string& name) {
  const auto place = std::ranges::find(rungs, name) - rungs.begin();
  if (place == std::ssize(rungs)) {
    throw InputError("unknown rounding '{}'{}", name, suggestion(name, rung_names()));
  }
  return static_cast<Rung>(place);
}

}  // namespace numoracle::check
