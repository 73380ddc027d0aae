// Temporary folders. Each is locked while it is in use, and the kernel drops the lock however the
// process ends, so an unlocked folder is one that a killed process left.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <mutex>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"

namespace numoracle {
namespace {

namespace fs = std::filesystem;

// The name holds a digest of the host's name, since a lock on a folder of a network file system is
// not seen from another host. The digest also keeps the name from being one that a person chose.
std::string name_prefix() {
  std::array<char, 256> host{};
  ::gethostname(host.data(), host.size() - 1);
  return fmt::format("numoracle-{}-", digest(host.data()).substr(0, 8));
}

bool is_temporary(const fs::path& folder) {
  static const std::string prefix = name_prefix();
  return folder.filename().string().starts_with(prefix);
}

// This chooses as temp_directory_path() does, but leaves it to mkdtemp() to find a wrong choice, so
// that the error can name the folder.
fs::path chosen_folder() {
  for (const char* variable : {"TMPDIR", "TMP", "TEMP", "TEMPDIR"}) {
    if (const char* chosen = std::getenv(variable); chosen != nullptr && chosen[0] != '\0') {
      return absolute_path(chosen);
    }
  }
  return "/tmp";
}

Descriptor open_folder(const std::string& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

void remove_if_abandoned(const fs::path& path) {
  const Descriptor folder = open_folder(path);
  struct stat status{};
  if (folder && ::fstat(folder.get(), &status) == 0 && status.st_uid == ::geteuid() &&
      ::flock(folder.get(), LOCK_EX | LOCK_NB) == 0) {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
}

}  // namespace

std::string temporary_root() {
  fs::path folder = chosen_folder();
  while (is_temporary(folder)) {
    folder = folder.parent_path();
  }
  return folder.string();
}

void remove_abandoned_folders() {
  std::error_code error;
  for (fs::directory_iterator entry(temporary_root(), error), end; !error && entry != end;
       entry.increment(error)) {
    if (is_temporary(entry->path())) {
      remove_if_abandoned(entry->path());
    }
  }
}

TemporaryFolder::TemporaryFolder() {
  static std::once_flag swept;
  std::call_once(swept, remove_abandoned_folders);
  // Another process may take the folder for abandoned in the moment before it is locked.
  do {
    path_ = chosen_folder() / (name_prefix() + "XXXXXX");
    if (::mkdtemp(path_.data()) == nullptr) {
      throw EnvironmentError("{}: cannot make a temporary folder here: {}; set TMPDIR to another",
                             chosen_folder().string(), std::strerror(errno));
    }
    lock_ = open_folder(path_);
    // Where folders cannot be locked, no other process can lock this one and remove it either.
    ::flock(lock_.get(), LOCK_EX);
  } while (!file_exists(path_));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace numoracle
