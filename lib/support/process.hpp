// Running another program to its end. No shell is involved, so arguments stay text.
#pragma once

#include <string>
#include <vector>

namespace numoracle {

struct ProcessResult {
  int status = 0;  // The exit code, or 128 plus the signal.
  std::string output;
  std::string errors;
};

// Looks command[0] up in PATH. Throws EnvironmentError if it cannot be started.
ProcessResult run_process(const std::vector<std::string>& command);

}  // namespace numoracle
