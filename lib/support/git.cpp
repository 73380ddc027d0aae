#include "support/git.hpp"

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"
#include "support/process.hpp"
#include "support/text.hpp"

namespace numoracle {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

// Runs git in a folder. `environment` holds words of the form NAME=VALUE.
ProcessResult run_git(const std::string& folder, const Words& arguments,
                      const Words& environment = {}) {
  Words command{"git", "--literal-pathspecs", "--no-optional-locks", "-C", folder};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return run_process(command, environment);
}

// Returns what git prints, less the last newline.
std::string git(const std::string& folder, const Words& arguments, const Words& environment = {}) {
  const ProcessResult result = run_git(folder, arguments, environment);
  if (result.status != 0) {
    throw InputError("{}: git {} failed: {}", folder, join(arguments, " "), trim(result.errors));
  }
  return result.output.substr(0, result.output.size() - (result.output.ends_with('\n') ? 1 : 0));
}

// Asks git a question to which failing is an answer.
std::optional<std::string> ask_git(const std::string& folder, const Words& arguments) {
  try {
    return git(folder, arguments);
  } catch (const InputError&) {
    return std::nullopt;
  }
}

const Words work_tree_query = {"rev-parse", "--show-toplevel"};

std::optional<std::string> find_commit(const std::string& tree, const std::string& revision) {
  return ask_git(tree, {"rev-parse", "--verify", "--end-of-options", revision + "^{commit}"});
}

[[noreturn]] void refuse_revision(const std::string& file, const std::string& revision) {
  // Outside a repository this fails first, and says so.
  git(fs::path(real_path(file)).parent_path(), work_tree_query);
  throw InputError("the git repository of {} has no revision '{}'", file, revision);
}

// The submodules of a commit: the commit that each points to, by its path in the work tree.
std::map<std::string, std::string> submodules_at(const std::string& tree,
                                                 const std::string& commit) {
  constexpr std::string_view kind = "160000 commit ";
  std::map<std::string, std::string> submodules;
  for (const std::string& entry : split(git(tree, {"ls-tree", "-r", "-d", "-z", commit}), '\0')) {
    if (entry.starts_with(kind)) {
      const std::size_t tab = entry.find('\t');
      submodules[entry.substr(tab + 1)] = entry.substr(kind.size(), tab - kind.size());
    }
  }
  return submodules;
}

// Reads a diff that was made with no lines of context.
ChangedLines lines_in(const std::string& diff) {
  ChangedLines changed;
  for (const std::string& line : split(diff, '\n')) {
    // To git, a file whose lines end with a bare carriage return is one long line.
    changed.all = changed.all || line.find('\r') < line.size() - 1;
    if (!line.starts_with("@@ ")) {
      continue;
    }
    // "@@ -7,2 +7,3 @@" means three lines from the seventh. A count of 0 is a deletion after it.
    char* end = nullptr;
    const long first = std::strtol(&line[line.find('+') + 1], &end, 10);
    const long count = *end == ',' ? std::strtol(end + 1, nullptr, 10) : 1;
    for (long number = first; number < first + (count == 0 ? 2 : count); ++number) {
      changed.lines.insert(static_cast<int>(number));
    }
  }
  return changed;
}

// Compares files with one revision of a project, in whichever repositories they are.
class Comparison {
 public:
  Comparison(const std::string& project_folder, std::string revision)
      : project_(ask_git(real_path(project_folder), work_tree_query)),
        revision_(std::move(revision)) {}

  // Absent if the file is outside the project, and the revision means nothing where it is.
  std::optional<ChangedLines> changes_in(const std::string& file) {
    // A link that now leads elsewhere has changed all that is read through it.
    fs::path prefix;
    for (const fs::path& part : fs::path(absolute_path(file))) {
      const fs::path entry = real_path(prefix) / part;
      prefix /= part;
      std::error_code ignored;
      if (fs::is_symlink(prefix, ignored) && !diff_of(entry).value_or("").empty()) {
        return ChangedLines{.all = true};
      }
    }
    const fs::path path = real_path(file);
    const Base& base = base_of(path.parent_path());
    if (base.kind == Base::Kind::unknown) {
      if (base.in_project) {
        refuse_revision(file, revision_);
      }
      return std::nullopt;
    }
    if (base.kind == Base::Kind::empty ||
        git(path.parent_path(), {"ls-tree", base.commit, "--", path.filename()}).empty()) {
      return ChangedLines{.all = true};
    }
    return lines_in(*diff_of(path));
  }

  bool project_has_revision() { return project_ && base_of(*project_).kind != Base::Kind::unknown; }

 private:
  // What a work tree is compared with.
  struct Base {
    // A submodule is compared with nothing if it is new, or if its clone lacks the earlier commit.
    enum class Kind { unknown, empty, commit };

    Kind kind = Kind::unknown;
    std::string commit;
    bool in_project = false;
  };

  std::optional<std::string> diff_of(const fs::path& entry) {
    const Base& base = base_of(entry.parent_path());
    if (base.kind != Base::Kind::commit) {
      return std::nullopt;
    }
    return git(entry.parent_path(),
               {"diff", "--unified=0", "--inter-hunk-context=0", "--no-color", "--no-ext-diff",
                "--no-textconv", "--text", base.commit, "--", entry.filename()});
  }

  const Base& base_of(const std::string& folder) {
    if (!bases_.contains(folder)) {
      const std::optional<std::string> tree = ask_git(folder, work_tree_query);
      if (tree) {
        bases_[folder] = *tree == folder ? find_base(*tree) : base_of(*tree);
      } else {
        bases_[folder] = {.in_project = project_ && folder.starts_with(*project_ + "/")};
      }
    }
    return bases_.at(folder);
  }

  Base find_base(const std::string& tree) {
    const std::optional<std::string> commit = find_commit(tree, revision_);
    const std::string parent = git(tree, {"rev-parse", "--show-superproject-working-tree"});
    if (!parent.empty() && !(tree == project_ && commit)) {
      if (const Base& outer = base_of(parent);
          outer.in_project || outer.kind != Base::Kind::unknown) {
        return follow_pointer(outer, parent, tree);
      }
    }
    if (!commit) {
      return {.in_project = tree == project_};
    }
    // What a branch has gained since the work left it is no change of the work's. A shallow clone
    // may have no common ancestor.
    return {Base::Kind::commit, ask_git(tree, {"merge-base", *commit, "HEAD"}).value_or(*commit),
            tree == project_};
  }

  static Base follow_pointer(Base base, const std::string& parent, const std::string& tree) {
    if (base.kind == Base::Kind::commit) {
      base.commit = submodules_at(parent, base.commit)[relative_path(tree, parent)];
      base.kind = find_commit(tree, base.commit) ? Base::Kind::commit : Base::Kind::empty;
    }
    return base;
  }

  std::optional<std::string> project_;  // Its work tree.
  std::string revision_;
  std::map<std::string, Base> bases_;  // By the real path of a folder.
};

// This goes through an index of its own. `git archive` would leave out the files that are marked
// export-ignore.
void unpack_commit(const std::string& tree, const std::string& commit, const std::string& folder) {
  const TemporaryFolder scratch;
  const Words environment = {"GIT_INDEX_FILE=" + scratch / "index"};
  git(tree, {"-c", "core.splitIndex=false", "read-tree", commit}, environment);
  git(tree, {"checkout-index", "--all", "--prefix=" + folder + "/"}, environment);
  for (const auto& [path, pointer] : submodules_at(tree, commit)) {
    const fs::path submodule = fs::path(tree) / path;
    if (!file_exists(submodule / ".git")) {
      continue;
    }
    if (find_commit(submodule, pointer)) {
      unpack_commit(submodule, pointer, fs::path(folder) / path);
    } else {
      log::warn(fmt::format("the submodule {} lacks its earlier commit {}; fetch it if needed",
                            submodule.string(), pointer));
    }
  }
}

}  // namespace

std::map<std::string, ChangedLines> changed_lines(const std::set<std::string>& files,
                                                  const std::string& project_folder,
                                                  const std::string& revision) {
  Comparison comparison(project_folder, revision);
  std::map<std::string, ChangedLines> changes;
  Words outside;
  for (const std::string& file : files) {
    const std::optional<ChangedLines> changed = comparison.changes_in(file);
    changes[file] = changed.value_or(ChangedLines{});
    if (!changed) {
      outside.push_back(file);
    }
  }
  if (outside.empty()) {
    return changes;
  }
  // A mistyped revision must not pass for a change of nothing.
  if (outside.size() == files.size() && !comparison.project_has_revision()) {
    refuse_revision(outside.front(), revision);
  }
  log::warn(fmt::format("no git repository with the revision '{}' holds {}; taken as unchanged",
                        revision, join(outside, ", ")));
  return changes;
}

UnpackedRevision::UnpackedRevision(const std::string& file, const std::string& revision)
    : work_tree_(git(fs::path(real_path(file)).parent_path(), work_tree_query)) {
  const std::optional<std::string> commit = find_commit(work_tree_, revision);
  if (!commit) {
    refuse_revision(file, revision);
  }
  unpack_commit(work_tree_, *commit, folder_.path());
}

// Links are resolved as far as the work tree. Those inside it are the revision's own to resolve.
std::string UnpackedRevision::copy_of(const std::string& path) const {
  fs::path place;
  bool inside = false;
  for (const fs::path& part : fs::path(absolute_path(path))) {
    place = inside ? place / part : fs::path(real_path(place / part));
    inside = (place.string() + "/").starts_with(work_tree_ + "/");
  }
  return inside ? folder_.path() + place.string().substr(work_tree_.size()) : path;
}

}  // namespace numoracle
