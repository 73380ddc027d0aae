#include "support/git.hpp"

#include <cstdlib>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace numoracle {
namespace {

// Runs git in the folder that holds `file`.
std::string git(const std::string& file, const std::vector<std::string>& arguments) {
  std::vector<std::string> command{"git", "--literal-pathspecs", "--no-optional-locks", "-C",
                                   path_beside(file, ".")};
  command.insert(command.end(), arguments.begin(), arguments.end());
  const ProcessResult result = run_process(command);
  if (result.status != 0) {
    throw InputError("{}: git {} failed: {}", file, join(arguments, " "), trim(result.errors));
  }
  return result.output;
}

std::string resolve(const std::string& file, const std::string& revision) {
  try {
    return std::string(
        trim(git(file, {"rev-parse", "--verify", "--end-of-options", revision + "^{commit}"})));
  } catch (const InputError&) {
    git(file, {"rev-parse", "--git-dir"});  // Fails outside a repository, and says so.
    throw InputError("the git repository of {} has no revision '{}'", file, revision);
  }
}

// What a branch has gained since the work left it is no change of the work's.
std::string fork_point(const std::string& file, const std::string& commit) {
  try {
    return std::string(trim(git(file, {"merge-base", commit, "HEAD"})));
  } catch (const InputError&) {
    return commit;  // A shallow clone may have no common ancestor.
  }
}

}  // namespace

std::optional<std::set<int>> changed_lines(const std::string& file, const std::string& revision) {
  const std::string commit = fork_point(file, resolve(file, revision));
  const std::string name = file.substr(file.rfind('/') + 1);
  if (git(file, {"ls-tree", commit, "--", name}).empty()) {
    return std::nullopt;
  }
  const std::string diff =
      git(file, {"diff", "--unified=0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff",
                 "--no-textconv", "--text", commit, "--", name});
  std::set<int> lines;
  for (const std::string& line : split(diff, '\n')) {
    if (!line.starts_with("@@ ")) {
      continue;
    }
    // "@@ -7,2 +7,3 @@": three lines from the seventh. A count of 0 is a deletion after that line.
    char* end = nullptr;
    const long first = std::strtol(&line[line.find('+') + 1], &end, 10);
    const long count = *end == ',' ? std::strtol(end + 1, nullptr, 10) : 1;
    for (long number = first; number < first + (count == 0 ? 2 : count); ++number) {
      lines.insert(static_cast<int>(number));
    }
  }
  return lines;
}

std::string unpack_revision(const std::string& file, const std::string& revision,
                            const std::string& folder) {
  const std::string up(trim(git(file, {"rev-parse", "--show-cdup"})));
  std::string top = path_beside(file, up + ".");
  const std::string archive = folder + "/.revision.tar";
  git(top, {"archive", "--output", archive, resolve(file, revision)});
  const ProcessResult unpacked = run_process({"tar", "-xf", archive, "-C", folder});
  if (unpacked.status != 0) {
    throw EnvironmentError("cannot unpack {}: {}", revision, trim(unpacked.errors));
  }
  return top;
}

}  // namespace numoracle
