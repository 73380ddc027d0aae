// Records the files that a compiler read, so that a cached answer is used only while it holds.
#pragma once

#include <ctime>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "support/json.hpp"

namespace numoracle::compile {

// The headers that follow `#include` and `__has_include(`, in any branch or comment, each with its
// opening quote or bracket.
std::vector<std::string> headers_named(std::string_view text);

// The variables by which compilers find headers and tools, with their values, for cache keys.
std::string compiler_environment();

// Make one before the compiler starts, as it must know which files changed since.
class Dependencies {
 public:
  // The folders are the user's. Those of the environment, the toolkit and the system are implied.
  explicit Dependencies(std::vector<std::string> include_folders = {});

  // `path` is spelled as the compiler opened it, and `bytes` are what it found there.
  void add_file(const std::string& path, std::string_view bytes);

  // The same, for a compiler that tells only the path.
  void add_file(const std::string& path);

  // A header that was looked for, found or not. A new file of that name could be read in its place.
  void add_search(const std::string& header, const std::string& includer);

  // Marks an answer that depends on more than files, and so must not be kept.
  void distrust() { trusted_ = false; }

  // What is_current() needs. There is nothing if the record cannot be trusted, because a file
  // changed while the compiler ran, or a macro named a header that it only asked about.
  std::optional<json::Value> record() const;

  // Whether the compiler would read the same bytes if it ran again now.
  static bool is_current(const json::Value& record);

 private:
  std::timespec start_{};
  std::vector<std::string> folders_;
  std::map<std::string, std::string> digests_;  // The keys are paths.
  std::set<std::string> headers_;               // Each is looked for in every folder.
  std::set<std::string> places_;                // These paths are looked at besides.
  bool trusted_ = true;
};

}  // namespace numoracle::compile
