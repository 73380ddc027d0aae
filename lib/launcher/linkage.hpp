// Finds, in one build's PTX, the kernels and variables that host code knows by name.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace numoracle::launcher {

struct LinkedKernel {
  std::string entry;
  std::vector<std::uint32_t> parameter_sizes;
};

// The keys are as compile::cpp_name() gives them, and so the same in every build.
struct Linkage {
  std::map<std::string, LinkedKernel> kernels;
  std::map<std::string, std::string> variables;  // The values are their names in PTX.
};

// `entries` has the PTX name of each of `kernels`.
Linkage link_build(const std::string& ptx, const std::vector<std::string>& kernels,
                   const std::vector<std::string>& entries);

}  // namespace numoracle::launcher
