#pragma once

#include <cstdlib>
#include <cstring>

// The tests choose a fault through the environment, so that one build serves them all.
inline bool has_fault(const char* name) {
  const char* chosen = std::getenv("LAUNCHER_FAULT");
  return chosen != nullptr && std::strcmp(chosen, name) == 0;
}
