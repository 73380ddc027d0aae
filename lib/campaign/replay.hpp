// Runs one build of a finished run again, with the oracle's full explanation.
#pragma once

#include <string>

#include "campaign/roster.hpp"

namespace numoracle::campaign {

struct LocatedBuild {
  std::size_t subject = 0;
  PlannedBuild entry;
};

// Finds the build with this id, or the only one whose id ends so. Throws InputError otherwise.
LocatedBuild find_build(const Bundle& bundle, const std::string& id);

// Gives the build's id, place, description and diff.
std::string describe_build(const Bundle& bundle, const LocatedBuild& build);

// Says which oracles reject the build on each input group, and explains its most telling run.
std::string replay(const Bundle& bundle, const LocatedBuild& build, const Host& host,
                   const json::Value& profile);

}  // namespace numoracle::campaign
