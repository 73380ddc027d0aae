// Shows what a tolerance lets through on a user's own inputs. No kernel is compiled or run.
#pragma once

#include <optional>
#include <string>

#include "baseline/baseline.hpp"
#include "check/problem.hpp"

namespace numoracle::check {

struct Audit {
  std::string text;
  json::Value details;
};

// Judges the outputs of each seeded fault by the tolerance, or else by the defaults of
// torch.testing.assert_close, and by the oracle. A fault that changes no output is left out.
Audit audit(const Problem& given, const std::optional<baseline::Tolerance>& tolerance);

}  // namespace numoracle::check
