// Running other programs. No shell is involved, so arguments stay text.
#pragma once

#include <string>
#include <vector>

namespace numoracle {

struct ProcessResult {
  int status = 0;  // The exit code, or 128 plus the number of the signal that killed the program.
  std::string output;
  std::string errors;
};

// Runs a program to its end, looking command[0] up in PATH. The program gets this process's
// environment, with the NAME=VALUE words of `environment` put in. Throws EnvironmentError if it
// cannot be started.
ProcessResult run_process(const std::vector<std::string>& command,
                          const std::vector<std::string>& environment = {});

// Gives a program one of our descriptors, under the number that it expects.
struct Redirection {
  int ours;
  int theirs;
};

// These are the two halves of run_process, for a program that runs beside this one. The first
// returns the process id, and the second the status.
int start_process(const std::vector<std::string>& command,
                  const std::vector<Redirection>& descriptors,
                  const std::vector<std::string>& environment = {});
int wait_for_process(int process);

}  // namespace numoracle
