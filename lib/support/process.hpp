// Running other programs. No shell is involved, so arguments stay text.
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

struct Redirection {
  int ours;
  int theirs;
};

// The two halves of run_process, for a program that runs beside this one. The first returns the
// process id, and the second its status.
int start_process(const std::vector<std::string>& command,
                  const std::vector<Redirection>& descriptors);
int wait_for_process(int process);

}  // namespace numoracle
