#include "ptx/target.hpp"

#include <fmt/core.h>

#include <charconv>

namespace numoracle::ptx {
namespace {

// A family shares its major version. sm_101 is the name that sm_110 had before CUDA 13.
int family_of(int architecture) {
  return architecture == 101 ? 11 : architecture / 10;
}

}  // namespace

std::optional<Target> parse_target(std::string_view name) {
  for (const std::string_view prefix : {"sm_", "compute_"}) {
    if (name.starts_with(prefix)) {
      name.remove_prefix(prefix.size());
      break;
    }
  }
  Target target;
  if (name.ends_with('a') || name.ends_with('f')) {
    target.suffix = name.back() == 'a' ? Target::Suffix::specific : Target::Suffix::family;
    name.remove_suffix(1);
  }
  const char* end = name.data() + name.size();
  const auto parsed = std::from_chars(name.data(), end, target.architecture);
  const bool is_number = parsed.ec == std::errc{} && parsed.ptr == end;
  return is_number && target.architecture >= 10 ? std::optional(target) : std::nullopt;
}

std::string name_of(Target target) {
  constexpr std::string_view suffixes[] = {"", "f", "a"};
  return fmt::format("sm_{}{}", target.architecture, suffixes[static_cast<int>(target.suffix)]);
}

bool runs_on(Target target, int architecture) {
  switch (target.suffix) {
    case Target::Suffix::none:
      return architecture >= target.architecture;
    case Target::Suffix::family:
      return architecture >= target.architecture &&
             family_of(architecture) == family_of(target.architecture);
    case Target::Suffix::specific:
      return architecture == target.architecture;
  }
  return false;
}

}  // namespace numoracle::ptx
