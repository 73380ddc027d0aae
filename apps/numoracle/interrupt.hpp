// Tidies up when a run gets SIGINT, SIGTERM or SIGHUP.
#pragma once

#include <optional>

#include "support/files.hpp"

namespace numoracle::app {

// While one exists, this process and every program that it starts keep their temporary files in one
// folder. A signal stops the programs, removes the folder, and then ends the process as it would
// have.
class InterruptGuard {
 public:
  InterruptGuard();
  ~InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;

 private:
  std::optional<TemporaryFolder> folder_;
};

}  // namespace numoracle::app
