#include "compile/dependencies.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <tuple>

#include "compile/toolkit.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace numoracle::compile {
namespace {

constexpr std::size_t max_header_bytes = std::size_t{1} << 30;

// Nothing is normalised, since `link/..` need not be where it seems.
std::string in_folder(const std::string& folder, const std::string& name) {
  return std::filesystem::path(folder) / name;
}

std::optional<std::string> bytes_now(const std::string& path) {
  try {
    return read_file(path, max_header_bytes);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// Writing a file or renaming it sets its ctime, and no program can set that back.
bool changed_since(const std::string& path, const std::timespec& start) {
  const auto is_late = [&](const struct stat& status) {
    return std::tie(status.st_ctim.tv_sec, status.st_ctim.tv_nsec) >=
           std::tie(start.tv_sec, start.tv_nsec);
  };
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) {
    return false;
  }
  bool changed = is_late(status);
  for (std::filesystem::path part = path; part.has_relative_path(); part = part.parent_path()) {
    changed |= ::lstat(part.c_str(), &status) == 0 && S_ISLNK(status.st_mode) && is_late(status);
  }
  return changed;
}

// Of all the places where a header could be, those that have a file, each with its real path.
std::map<std::string, std::string> look(const std::vector<std::string>& folders,
                                        const std::vector<std::string>& headers,
                                        std::vector<std::string> places) {
  for (const std::string& folder : folders) {
    for (const std::string& header : headers) {
      places.push_back(in_folder(folder, header));
    }
  }
  std::map<std::string, std::string> found;
  for (const std::string& place : places) {
    if (std::error_code gone; file_exists(place) && !std::filesystem::is_directory(place, gone)) {
      found[place] = std::filesystem::canonical(place, gone);
    }
  }
  return found;
}

std::string digest_of(const std::map<std::string, std::string>& found) {
  return digest(json::Value(json::Object(found.begin(), found.end())).dump());
}

bool asks_for_computed_header(std::string_view text) {
  constexpr std::string_view word = "__has_include";
  for (auto at = text.find(word); at != text.npos; at = text.find(word, at + 1)) {
    const std::size_t open = text.find_first_not_of(" \t", at + word.size());
    const std::size_t name = text.find_first_not_of(" \t", open + 1);
    if (open != text.npos && name != text.npos && text[open] == '(' && text[name] != '<' &&
        text[name] != '"') {
      return true;
    }
  }
  return false;
}

// The toolkit and the standard library wrap __has_include in macros, to ask about their own
// headers.
bool is_of_toolchain(const std::string& path) {
  return path.find("/cccl/") != path.npos || path.find("/cuda/std/") != path.npos ||
         path.find("/c++/") != path.npos || path.find("/lib/clang/") != path.npos;
}

}  // namespace

std::vector<std::string> headers_named(std::string_view text) {
  constexpr std::string_view word = "include";
  std::vector<std::string> names;
  for (auto at = text.find(word); at != text.npos; at = text.find(word, at + 1)) {
    const std::size_t end =
        at + word.size() + (text.substr(at).starts_with("include_next") ? 5 : 0);
    const std::size_t open = text.find_first_not_of(" \t(", end);
    if (open != text.npos && (text[open] == '"' || text[open] == '<')) {
      names.emplace_back(text.substr(open, text.find_first_of("\">\r\n", open + 1) - open));
    }
  }
  return names;
}

std::string compiler_environment() {
  std::string text = toolkit().root + "\n";
  for (const char* name :
       {"CPATH", "CPLUS_INCLUDE_PATH", "PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "NVCC_CCBIN",
        "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CONDA_PREFIX", "NUMORACLE_LIBCLANG"}) {
    const char* value = std::getenv(name);
    text += fmt::format("{}={}\n", name, value == nullptr ? "" : value);
  }
  return text;
}

Dependencies::Dependencies(std::vector<std::string> include_folders)
    : folders_(std::move(include_folders)) {
  ::clock_gettime(CLOCK_REALTIME_COARSE, &start_);  // Files take their times from this clock.
}

void Dependencies::add_file(const std::string& path, std::string_view bytes) {
  digests_[path] = digest(bytes);
  for (const std::string& header : headers_named(bytes)) {
    add_search(header.substr(1), header.front() == '"' ? path : "");
  }
  trusted_ = trusted_ && (!asks_for_computed_header(bytes) || is_of_toolchain(path));
}

void Dependencies::add_file(const std::string& path) {
  const std::optional<std::string> bytes = bytes_now(path);
  trusted_ = trusted_ && bytes && !changed_since(path, start_);
  add_file(path, bytes.value_or(""));
}

void Dependencies::add_search(const std::string& header, const std::string& includer) {
  headers_.insert(header);
  if (!includer.empty()) {
    places_.insert(in_folder(std::filesystem::path(includer).parent_path(), header));
  }
}

std::optional<json::Value> Dependencies::record() const {
  std::vector<std::string> folders = folders_;
  for (const char* variable : {"CPATH", "CPLUS_INCLUDE_PATH"}) {
    if (const char* list = std::getenv(variable)) {
      std::ranges::move(split(list, ':'), std::back_inserter(folders));
    }
  }
  std::ranges::copy(toolkit().include_folders, std::back_inserter(folders));
  folders.insert(folders.end(), {"/usr/local/include", "/usr/include"});

  const std::vector<std::string> headers(headers_.begin(), headers_.end());
  const std::vector<std::string> places(places_.begin(), places_.end());
  const std::map<std::string, std::string> found = look(folders, headers, places);
  const auto is_new = [&](const auto& file) { return changed_since(file.first, start_); };
  if (!trusted_ || std::ranges::any_of(found, is_new)) {
    return std::nullopt;
  }
  return json::Object{{"files", json::Object(digests_.begin(), digests_.end())},
                      {"folders", folders},
                      {"headers", headers},
                      {"places", places},
                      {"found", digest_of(found)}};
}

bool Dependencies::is_current(const json::Value& record) {
  const auto is_same = [](const auto& file) {
    const std::optional<std::string> bytes = bytes_now(file.first);
    return bytes && digest(*bytes) == file.second.string();
  };
  return std::ranges::all_of(record.at("files").object(), is_same) &&
         record.at("found").string() ==
             digest_of(look(record.at("folders").strings(), record.at("headers").strings(),
                            record.at("places").strings()));
}

}  // namespace numoracle::compile
