// The release of numoracle.
#pragma once

#include <string_view>

namespace numoracle {

std::string_view version();

}  // namespace numoracle
