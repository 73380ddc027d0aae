#include "support/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "support/descriptor.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle {
namespace {

namespace fs = std::filesystem;

bool write_all(int file, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = ::write(file, contents.data(), contents.size());
    if (written < 0 && errno != EINTR) {
      return false;
    }
    contents.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

// A device or a pipe, such as /dev/stdout, must be written to, not replaced.
bool is_stream(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

}  // namespace

std::string read_file(const std::string& path, std::size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) {
    throw InputError("{}: cannot read it: {}", path, std::strerror(errno));
  }
  std::string contents;
  std::array<char, 65536> chunk{};
  while (std::max<std::size_t>(status.st_size, contents.size()) <= limit) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count == 0) {
      return contents;
    }
    if (count < 0 && errno != EINTR) {
      throw InputError("{}: cannot read it: {}", path, std::strerror(errno));
    }
    contents.append(chunk.data(), std::max<ssize_t>(count, 0));
  }
  throw InputError("{}: larger than the limit of {} bytes", path,
                   with_commas(static_cast<std::int64_t>(limit)));
}

std::string read_text(const std::string& path) {
  return decode_text(read_file(path), path);
}

void write_file(const std::string& path, std::string_view contents) {
  std::error_code ignored;  // If the folder cannot be made, opening the file says why.
  fs::create_directories(fs::path(path).parent_path(), ignored);
  const bool direct = is_stream(path);
  const std::string draft = direct ? path : fmt::format("{}.{}.part", path, ::gettid());
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (file && write_all(file.get(), contents) &&
      (direct || ::rename(draft.c_str(), path.c_str()) == 0)) {
    return;
  }
  const int cause = errno;
  if (!direct) {
    ::unlink(draft.c_str());
  }
  throw EnvironmentError("{}: cannot write it: {}", path, std::strerror(cause));
}

bool file_exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

std::string path_beside(const std::string& file, const std::string& path) {
  return (fs::path(file).parent_path() / path).lexically_normal().string();
}

std::string absolute_path(const std::string& path) {
  return fs::absolute(path.empty() ? "." : path).lexically_normal().string();
}

std::string relative_path(const std::string& path, const std::string& folder) {
  return fs::path(absolute_path(path)).lexically_relative(absolute_path(folder)).string();
}

std::string cache_folder() {
  if (const char* base = std::getenv("XDG_CACHE_HOME"); base != nullptr && base[0] == '/') {
    return std::string(base) + "/numoracle";
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && home[0] == '/') {
    return std::string(home) + "/.cache/numoracle";
  }
  return fmt::format("{}/numoracle-cache-{}", fs::temp_directory_path().string(), ::getuid());
}

std::string executable_path() {
  return fs::read_symlink("/proc/self/exe").string();
}

TemporaryFolder::TemporaryFolder()
    : path_((fs::temp_directory_path() / "numoracle-XXXXXX").string()) {
  if (::mkdtemp(path_.data()) == nullptr) {
    throw EnvironmentError("{}: cannot make a temporary folder: {}", path_, std::strerror(errno));
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace numoracle
