#include "store/folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "support/error.hpp"
#include "support/files.hpp"

namespace numoracle::store {
namespace {

// The mark is an empty file, so that it can be made on a full disk and beside a store of any
// format.
std::string mark_path(const std::string& folder) {
  return folder + "/results.superseded";
}

}  // namespace

std::string store_path(const std::string& folder) {
  return folder + "/results.sqlite";
}

std::string kept_bundle_path(const std::string& folder) {
  return folder + "/campaign.bundle";
}

Descriptor lock_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw InputError("{}: cannot make the output folder: {}", folder, error.message());
  }
  const std::string path = folder + "/lock";
  Descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) {
    return lock;
  }
  if (errno == EWOULDBLOCK) {
    throw InputError(
        "{}: another run is using this output folder; wait for it, or choose another "
        "with --out",
        folder);
  }
  throw EnvironmentError("{}: cannot lock it: {}", path, std::strerror(errno));
}

void set_superseded(const std::string& folder, bool superseded) {
  if (superseded) {
    write_file(mark_path(folder), "");
  } else {
    std::filesystem::remove(mark_path(folder));
  }
}

bool is_superseded(const std::string& folder) {
  return file_exists(mark_path(folder));
}

}  // namespace numoracle::store
