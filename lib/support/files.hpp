// Whole files, paths and temporary folders, with errors that name the file.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "support/descriptor.hpp"

namespace numoracle {

// The limit on the size of what people write: campaigns, references, profiles and sources.
inline constexpr std::size_t max_text_bytes = std::size_t{16} << 20;

// Throws InputError if the file cannot be read or holds more than `limit` bytes.
std::string read_file(const std::string& path, std::size_t limit = max_text_bytes);

// Reads a text file however an editor saved it, and returns UTF-8 with "\n" line ends.
std::string read_text(const std::string& path);

// Creates the folders on the way. Readers see the old file or the new one, never a part.
void write_file(const std::string& path, std::string_view contents);

// Removes the drafts that a killed write_file() left beside `path`. No other process may be writing
// that file.
void remove_drafts(const std::string& path);

bool file_exists(const std::string& path);

// Takes `path` from the folder that holds `file`, unless it is absolute. It works on the text
// alone, so it also serves for the files in a bundle, which need not exist.
std::string path_beside(const std::string& file, const std::string& path);

// Both keep the names of links, except before a "..": "link/.." is the parent of the link's target,
// as it is for the operating system.
std::string absolute_path(const std::string& path);
std::string relative_path(const std::string& path, const std::string& folder);

// The absolute path with every link resolved and no final slash. The file need not exist.
std::string real_path(const std::string& path);

// True if two paths lead to one file or folder, or will once it has been made.
bool same_file(const std::string& first, const std::string& second);

// Returns $XDG_CACHE_HOME/numoracle, which may not exist yet.
std::string cache_folder();

// Returns the running program's own file.
std::string executable_path();

// A new folder that is removed, with its contents, on destruction. If the process is killed first,
// the next process that makes a temporary folder removes it.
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
  Descriptor lock_;  // While this is held, other processes know that the folder is in use.
};

// Removes this user's temporary folders whose processes have died.
void remove_abandoned_folders();

// Returns $TMPDIR or its default. If that is itself a TemporaryFolder, as it is for the workers of
// a run, this is the folder that holds it.
std::string temporary_root();

}  // namespace numoracle
