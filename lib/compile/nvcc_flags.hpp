// Reads the flags of an nvcc command, as a config or a build system gives them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compile/gencode.hpp"

namespace numoracle::compile {

// The words of a command line, as a POSIX shell would split it, with no expansion.
std::vector<std::string> split_command(std::string_view command);

// The words in a list that a person wrote, where one string may hold several flags. A space in a
// macro's value or in a path does not part them.
std::vector<std::string> split_flags(const std::vector<std::string>& strings);

// All that the flags read so far say of the device's code.
class NvccFlags {
 public:
  // A person may misspell a flag, and would then test other code than is shipped, so an unknown one
  // is an InputError. A build system's flags have already passed nvcc.
  enum class Author { person, build_system };

  // Paths are relative to `folder`.
  void read(std::span<const std::string> words, const std::string& folder, Author author);

  std::vector<Gencode> gencodes() const;

  std::vector<std::string> include_folders;  // They are in the order in which they are searched.
  std::vector<std::string> pre_included;     // Each is a path, or a name to look up in the folders.
  std::vector<std::string> defines;
  std::vector<std::string> device_flags;  // Each is one word, such as --fmad=false or -UNAME.
  std::vector<std::string> warnings;

 private:
  struct Flag;

  void take(const Flag& flag, const std::string& folder, Author author);
  void take_preprocessor_flag(const Flag& flag, const std::string& folder);
  void take_forwarded(const Flag& flag, const std::string& folder, Author author);
  void take_standard(const std::string& value, Author author);
  void take_target(const Flag& flag, Author author);
  void take_unknown(const std::string& word);

  std::string architecture_;  // The value of the last -arch.
  std::vector<std::string> codes_;
  std::vector<Gencode> gencodes_;
  int system_folders_ = 0;  // So many of the include folders, the last, are from -isystem.
  bool in_options_file_ = false;
};

// How NvccFlags::device_flags spells the flag that keeps only the assembler from contracting.
inline constexpr std::string_view assembler_keeps_roundings = "-Xptxas=--fmad=false";

}  // namespace numoracle::compile
