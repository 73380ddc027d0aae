// Guesses a first kernel.json and reference for a kernel, from its signature and its host code.
#pragma once

#include <string>
#include <vector>

namespace numoracle::mutators {

struct DraftRequest {
  std::string source;
  std::string folder;  // The files will be written here.
  // It names a kernel or a launcher, and may have template arguments. If empty, it means the first
  // kernel.
  std::string kernel;
  std::vector<std::string> include_folders;
  std::vector<std::string> defines;
  std::string compile_commands;  // If it is empty, one is looked for above the source.
};

struct Draft {
  std::string kernel;  // This is the kernel or the launcher that the config runs.
  std::string config;  // The text of kernel.json.
  std::string reference_name;
  std::string reference;
  std::vector<std::string> config_steps;  // What is left for the user to do in each file.
  std::vector<std::string> reference_steps;
  std::vector<std::string> other_kernels;
};

// Throws as analyse() does.
Draft draft(const DraftRequest& request);

}  // namespace numoracle::mutators
