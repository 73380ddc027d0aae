// Comments of the form `// numoracle: skip OPERATOR reason`.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "mutators/syntax/source.hpp"

namespace numoracle::mutators {

// Covers the line that it ends or, if it stands alone, the next line of code.
struct Suppression {
  std::string file;
  int line = 0;
  std::vector<std::string> operators;  // Operators, families or "all".
  std::string reason;
};

// Throws InputError on a comment that starts with `numoracle:` and is not one of these.
std::vector<Suppression> find_suppressions(const std::deque<SourceFile>& files);

std::optional<std::string> reason_to_skip(const std::vector<Suppression>& suppressions,
                                          const edit::Edit& edit);

}  // namespace numoracle::mutators
