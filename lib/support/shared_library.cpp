#include "support/shared_library.hpp"

#include <dlfcn.h>

#include "support/error.hpp"

namespace numoracle {

std::optional<SharedLibrary> SharedLibrary::open(const std::vector<std::string>& candidates) {
  for (const std::string& candidate : candidates) {
    if (void* handle = ::dlopen(candidate.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
      return SharedLibrary(handle, candidate);
    }
  }
  return std::nullopt;
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = ::dlsym(handle_, name);
  if (address == nullptr) {
    throw EnvironmentError("{} has no function {}; a newer version is needed", path_, name);
  }
  return address;
}

}  // namespace numoracle
