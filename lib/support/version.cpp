#include "support/version.hpp"

namespace numoracle {

std::string_view version() {
  return NUMORACLE_VERSION;
}

}  // namespace numoracle
