// Comments of the form `numoracle: skip OPERATOR reason`, in any kernel language.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "edit/raw_edits.hpp"

namespace numoracle::edit {

struct Suppression {
  std::string file;
  int line = 0;                        // It covers the edits that start on this line.
  std::vector<std::string> operators;  // Each is an operator, a family or "all".
  std::string reason;
};

// Throws InputError on a comment that starts with `numoracle:` and is not a suppression, or that
// names an operator which is not `known`.
std::vector<Suppression> read_suppressions(const std::vector<SourceComment>& comments,
                                           const OperatorNames& known);

std::optional<std::string> reason_to_skip(const std::vector<Suppression>& suppressions,
                                          const Edit& edit);

}  // namespace numoracle::edit
