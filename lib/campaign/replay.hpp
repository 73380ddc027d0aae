// One build of a finished run again, with the oracle's full explanation.
#pragma once

#include <string>

#include "campaign/roster.hpp"

namespace numoracle::campaign {

struct Located {
  std::size_t subject = 0;
  Entry entry;
};

// The build with this id, or the only one whose id ends so. Throws InputError otherwise.
Located find_build(const Bundle& bundle, const std::string& id);

// Its id, place, description and diff.
std::string describe_build(const Bundle& bundle, const Located& build);

// Which oracles reject it on each input group, and the explanation of its most telling run.
std::string replay(const Bundle& bundle, const Located& build, const Machine& machine,
                   const json::Value& profile);

}  // namespace numoracle::campaign
