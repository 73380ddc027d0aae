// Reading and writing whole files, with errors that name them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace numoracle {

// The limit on what people write: campaigns, references, profiles and sources.
inline constexpr std::size_t max_text_bytes = std::size_t{16} << 20;

// Throws InputError if the file cannot be read or holds more than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit = max_text_bytes);

// read_file, then decode_text.
std::string read_text(const std::string& path);

// Creates the folders on the way. Readers see the old file or the new one, never a part.
void write_file(const std::string& path, std::string_view contents);

bool file_exists(const std::string& path);

// `path` taken from the folder that holds `file`, unless it is absolute; lexically normal.
std::string path_beside(const std::string& file, const std::string& path);

// Both are lexical: they follow no links.
std::string absolute_path(const std::string& path);
std::string relative_path(const std::string& path, const std::string& folder);

// $XDG_CACHE_HOME/numoracle. It may not exist yet.
std::string cache_folder();

// The running program's own file.
std::string executable_path();

// A new folder that is removed, with its contents, on destruction.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

}  // namespace numoracle
