#include "compile/toolkit.hpp"

#include <cstdlib>
#include <filesystem>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::compile {
namespace {

namespace fs = std::filesystem;

#ifdef __aarch64__
constexpr const char* target_folder = "targets/sbsa-linux";
constexpr const char* debian_libraries = "lib/aarch64-linux-gnu";
#else
constexpr const char* target_folder = "targets/x86_64-linux";
constexpr const char* debian_libraries = "lib/x86_64-linux-gnu";
#endif

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string root_of_nvcc_in_path() {
  for (const std::string& folder : split(environment("PATH"), ':')) {
    std::error_code error;
    const fs::path nvcc = fs::canonical(fs::path(folder) / "nvcc", error);
    if (!folder.empty() && !error) {
      return nvcc.parent_path().parent_path();
    }
  }
  return "";
}

// The wheel's program is in site-packages/numoracle/bin, and NVIDIA's packages are beside it.
// PyTorch installs some of those too, but not the compiler's own headers.
std::string root_of_python_packages() {
  const std::string root = path_beside(executable_path(), "../../nvidia/cu13");
  return present(root + "/include/crt") ? root : "";
}

// NVIDIA's installers, its Python wheels, conda and Debian each lay the files out differently.
std::string find_nvrtc(const fs::path& root) {
  const fs::path folders[] = {root / "lib64", root / "lib", root / target_folder / "lib",
                              root / debian_libraries};
  for (const fs::path& folder : folders) {
    for (const char* name : {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"}) {
      if (present(folder / name)) {
        return folder / name;
      }
    }
  }
  return "";
}

std::vector<std::string> find_headers(const fs::path& root) {
  for (const fs::path& folder : {root / "include", root / target_folder / "include"}) {
    if (!present(folder / "cuda_fp16.h")) {
      continue;
    }
    if (present(folder / "cccl")) {
      return {folder, folder / "cccl"};
    }
    return {folder};
  }
  return {};
}

}  // namespace

std::vector<std::string> toolkit_roots() {
  // scripts/build puts NVIDIA's packages in `cuda`, beside the folder of the program.
  std::vector<std::string> roots = {environment("CUDA_HOME"),
                                    environment("CUDA_PATH"),
                                    path_beside(executable_path(), "../cuda"),
                                    root_of_nvcc_in_path(),
                                    root_of_python_packages(),
                                    environment("CONDA_PREFIX"),
                                    "/usr/local/cuda",
                                    "/opt/cuda",
                                    "/usr"};
  std::erase(roots, "");
  return roots;
}

std::optional<Toolkit> toolkit_at(const std::string& root) {
  Toolkit found{.root = root, .include_folders = find_headers(root), .nvrtc = find_nvrtc(root)};
  if (found.include_folders.empty() || found.nvrtc.empty()) {
    return std::nullopt;
  }
  if (present(root + "/bin/nvcc")) {
    found.nvcc = root + "/bin/nvcc";
  }
  return found;
}

std::optional<Toolkit> find_toolkit() {
  for (const std::string& root : toolkit_roots()) {
    if (auto found = toolkit_at(root)) {
      return found;
    }
  }
  return std::nullopt;
}

const Toolkit& toolkit() {
  static const std::optional<Toolkit> found = find_toolkit();
  if (!found) {
    throw EnvironmentError(
        "no CUDA Toolkit (NVRTC and its headers) in {}; set CUDA_HOME to one, or run "
        "`numoracle doctor` for ways to get it",
        join(toolkit_roots(), ", "));
  }
  return *found;
}

}  // namespace numoracle::compile
