// A first kernel.json and reference for a kernel, guessed from its signature.
#pragma once

#include <string>
#include <vector>

namespace numoracle::mutators {

struct DraftRequest {
  std::string source;
  std::string folder;  // Where the files will lie.
  std::string kernel;  // A name, with or without template arguments; empty for the first kernel.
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
