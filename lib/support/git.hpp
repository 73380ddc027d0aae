// What a campaign asks of git. Nothing here writes to the user's repository.
#pragma once

#include <optional>
#include <set>
#include <string>

namespace numoracle {

// The lines of a file that differ from a revision, with the neighbours of deleted ones. Absent if
// the whole file is new.
std::optional<std::set<int>> changed_lines(const std::string& file, const std::string& revision);

// Unpacks, into `folder`, a revision of the repository that holds `file`. Returns the path of the
// repository's work tree, spelt as in `file`.
std::string unpack_revision(const std::string& file, const std::string& revision,
                            const std::string& folder);

}  // namespace numoracle
