// This is what a campaign asks of git. Nothing here writes to the user's repository.
#pragma once

#include <map>
#include <set>
#include <string>

#include "support/files.hpp"

namespace numoracle {

// This says how one file differs from a revision.
struct ChangedLines {
  bool all = false;     // The file is new, or git cannot say which of its lines changed.
  std::set<int> lines;  // The lines on both sides of a deletion count as changed.

  bool touches(int first, int last) const {
    return all || lines.lower_bound(first) != lines.upper_bound(last);
  }
};

// Finds what has changed in each file since a revision of the project, whose repository holds
// `project_folder`.
//
// A file in a submodule is compared with the commit that the submodule had at that revision. A file
// of another repository is compared with that repository's revision of the same name. If there is
// none, as for an installed header, the file counts as unchanged and a warning names it.
std::map<std::string, ChangedLines> changed_lines(const std::set<std::string>& files,
                                                  const std::string& project_folder,
                                                  const std::string& revision);

// A copy of one revision of a repository, with the submodules that are checked out.
class UnpackedRevision {
 public:
  // The repository is the one that holds `file`.
  UnpackedRevision(const std::string& file, const std::string& revision);

  // Returns the copy of a file or folder, or `path` itself if it is outside the repository.
  std::string copy_of(const std::string& path) const;

 private:
  std::string work_tree_;
  TemporaryFolder folder_;
};

}  // namespace numoracle
