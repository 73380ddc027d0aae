// Guesses a first kernel.json and reference for a kernel from its signature.
#pragma once

#include <string>
#include <vector>

namespace numoracle::mutators {

struct DraftRequest {
  std::string source;
  std::string folder;  // The files will be written here.
  std::string kernel;  // It may have template arguments. If empty, it means the first kernel.
  std::vector<std::string> include_folders;
  std::vector<std::string> defines;
};

struct Draft {
  std::string kernel;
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
