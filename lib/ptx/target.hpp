// The architecture that PTX is written for, and the devices that can run it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace numoracle::ptx {

struct Target {
  // A suffix adds instructions that later GPUs need not have: sm_100f is for one family of
  // architectures, and sm_90a is specific to one architecture.
  enum class Suffix { none, family, specific };

  int architecture = 0;  // It is 90 for sm_90.
  Suffix suffix = Suffix::none;

  bool operator==(const Target&) const = default;
};

// Reads "sm_90a", "compute_100f" or just "90a".
std::optional<Target> parse_target(std::string_view name);

// Gives a name such as "sm_90a".
std::string name_of(Target target);

// Whether the driver of a device of this architecture loads PTX for `target`.
bool runs_on(Target target, int architecture);

}  // namespace numoracle::ptx
