#include "compile/compile_commands.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "compile/dependencies.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::compile {
namespace {

constexpr std::size_t max_database_bytes = std::size_t{256} << 20;

class CompileCommand {
 public:
  CompileCommand(const std::string& database, const json::Value& entry)
      : entry_(entry), folder_(path_beside(database, entry.at("directory").string())) {}

  std::string file() const { return path_beside(folder_ + "/", entry_.at("file").string()); }

  void add_flags(NvccFlags& flags) const {
    const json::Value* arguments = entry_.find("arguments");
    flags.read(
        arguments != nullptr ? arguments->strings() : split_command(entry_.at("command").string()),
        absolute_path(folder_), NvccFlags::Author::build_system);
  }

  // This follows every #include that it can find, whatever condition it is under. `seen` has the
  // files that are known not to lead to the header.
  bool includes(const std::string& header, std::set<std::string>& seen) const {
    NvccFlags flags;
    add_flags(flags);
    std::vector<std::string> pending = flags.pre_included;
    pending.push_back(file());
    while (!pending.empty()) {
      const std::string path = std::move(pending.back());
      pending.pop_back();
      if (!is_file(path) || !seen.insert(real_path(path)).second) {
        continue;
      }
      if (same_file(path, header)) {
        return true;
      }
      for (const std::string& named : headers_named(read_file(path, max_database_bytes))) {
        std::vector<std::string> places;
        if (named.front() == '"') {
          places.push_back(path_beside(path, named.substr(1)));
        }
        for (const std::string& folder : flags.include_folders) {
          places.push_back(path_beside(folder + "/", named.substr(1)));
        }
        if (const auto found = std::ranges::find_if(places, is_file); found != places.end()) {
          pending.push_back(*found);
        }
      }
    }
    return false;
  }

 private:
  static bool is_file(const std::string& path) {
    std::error_code missing;
    return std::filesystem::is_regular_file(path, missing);
  }

  const json::Value& entry_;
  std::string folder_;
};

}  // namespace

bool read_compile_command(const std::string& database, const std::string& source,
                          NvccFlags& flags) {
  const json::Value entries =
      json::parse(decode_text(read_file(database, max_database_bytes), database), database);
  for (const json::Value& entry : entries.array()) {
    const CompileCommand command(database, entry);
    if (std::error_code missing; std::filesystem::equivalent(command.file(), source, missing)) {
      command.add_flags(flags);
      return true;
    }
  }
  std::set<std::string> seen;
  for (const json::Value& entry : entries.array()) {
    const CompileCommand command(database, entry);
    if (command.file().ends_with(".cu") && command.includes(source, seen)) {
      command.add_flags(flags);
      return true;
    }
  }
  return false;
}

}  // namespace numoracle::compile
