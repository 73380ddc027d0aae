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

// A device or a pipe must be written to, not replaced. So must /dev/stdout, even when the shell has
// made it lead to a plain file.
bool is_stream(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) {
    return false;
  }
  const std::string folder = real_path(fs::path(path).parent_path());
  return !S_ISREG(status.st_mode) || folder == "/dev" || folder.starts_with("/proc/");
}

constexpr std::string_view draft_suffix = ".part";

// Linux gives up on a path after this many links.
constexpr int most_links = 40;

// Unlike weakly_canonical(), this also follows a link whose target does not exist yet.
fs::path resolve_links(const fs::path& absolute, int& links) {
  fs::path resolved;
  for (const fs::path& part : absolute) {
    if (part == "..") {
      resolved = resolved.parent_path();
    } else if (!part.empty() && part != ".") {
      resolved /= part;
      std::error_code no_link;
      const fs::path target = fs::read_symlink(resolved, no_link);
      if (!no_link && ++links <= most_links) {
        resolved = resolve_links(resolved.parent_path() / target, links);
      }
    }
  }
  return resolved;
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
  const std::string draft = direct ? path : fmt::format("{}.{}{}", path, ::gettid(), draft_suffix);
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

void remove_drafts(const std::string& path) {
  const fs::path file = absolute_path(path);
  std::error_code error;
  for (fs::directory_iterator entry(file.parent_path(), error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& draft = entry->path();
    if (draft.extension() == draft_suffix && draft.stem().stem() == file.filename()) {
      ::unlink(draft.c_str());
    }
  }
}

bool file_exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

std::string path_beside(const std::string& file, const std::string& path) {
  return (fs::path(file).parent_path() / path).lexically_normal().string();
}

std::string absolute_path(const std::string& path) {
  fs::path absolute;
  for (const fs::path& part : fs::absolute(path.empty() ? "." : path)) {
    std::error_code ignored;
    if (part == ".." &&
        fs::is_symlink(absolute.has_filename() ? absolute : absolute.parent_path(), ignored)) {
      absolute = real_path(absolute);
    }
    absolute = (absolute / part).lexically_normal();
  }
  return absolute.string();
}

std::string relative_path(const std::string& path, const std::string& folder) {
  return fs::path(absolute_path(path)).lexically_relative(absolute_path(folder)).string();
}

std::string real_path(const std::string& path) {
  int links = 0;
  return resolve_links(fs::absolute(path.empty() ? "." : path), links).string();
}

// Hard links and bind mounts give one file two real paths.
bool same_file(const std::string& first, const std::string& second) {
  std::error_code ignored;
  return fs::equivalent(first, second, ignored) || real_path(first) == real_path(second);
}

std::string cache_folder() {
  if (const char* base = std::getenv("XDG_CACHE_HOME"); base != nullptr && base[0] == '/') {
    return std::string(base) + "/numoracle";
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && home[0] == '/') {
    return std::string(home) + "/.cache/numoracle";
  }
  return fmt::format("{}/numoracle-cache-{}", temporary_root(), ::getuid());
}

std::string executable_path() {
  return fs::read_symlink("/proc/self/exe").string();
}

}  // namespace numoracle
