#include <cstdio>
#include <cstdlib>

#include "testing.hpp"

namespace numoracle::testing {
namespace {
int skip_count = 0;
}

std::string source_path(std::string_view relative) {
  return NUMORACLE_SOURCE_DIR "/" + std::string(relative);
}

std::string recorded_folder() {
  const char* folder = std::getenv("NUMORACLE_RECORDED");
  return folder != nullptr ? folder : "";
}

void skip(std::string_view reason) {
  ++skip_count;
  std::printf("skipped: %s\n", std::string(reason).c_str());
}

int skipped() {
  return skip_count;
}

}  // namespace numoracle::testing
