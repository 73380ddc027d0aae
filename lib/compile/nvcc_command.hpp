// Runs nvcc, and reads what it prints.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/files.hpp"
#include "support/process.hpp"

namespace numoracle::compile {

struct NvccCommand {
  std::vector<std::string> arguments;
  std::vector<std::string> options;  // They are those of device_options(), macros among them.
  std::vector<std::string> include_folders;
  std::vector<std::string> for_preprocessor;
};

// `folder` takes a file of options. Throws EnvironmentError if the toolkit has no nvcc.
ProcessResult run_nvcc(const NvccCommand& command, const TemporaryFolder& folder);

// Throws InputError with the first errors, less the name of `folder`, or EnvironmentError if the
// machine is to blame.
[[noreturn]] void fail_to_build(const ProcessResult& result, const std::string& folder);

// Gives the files after the colon of a rule in make's syntax.
std::vector<std::string> prerequisites(std::string_view rule);

}  // namespace numoracle::compile
