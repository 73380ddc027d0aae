// A library loaded at run time, so that only the step that needs it depends on it.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace numoracle {

// Stays loaded until the process ends: compilers and drivers do not survive unloading.
class SharedLibrary {
 public:
  // The first of the names or paths that loads.
  static std::optional<SharedLibrary> open(const std::vector<std::string>& candidates);

  // Throws EnvironmentError if the library lacks the symbol.
  template <typename Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }

  const std::string& path() const { return path_; }

 private:
  SharedLibrary(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}
  void* symbol(const char* name) const;

  void* handle_;
  std::string path_;
};

}  // namespace numoracle
