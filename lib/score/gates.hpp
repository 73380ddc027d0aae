// Conditions that a campaign's score must meet for the run to succeed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "score/score.hpp"
#include "support/json.hpp"

namespace numoracle::score {

struct Gates {
  std::string oracle = main_oracle;  // The one that the gates hold to account.
  std::optional<double> min_kill_rate;
  std::optional<double> min_subtle_kill_rate;
  std::optional<std::string> compare_with;  // The absolute path of an earlier report.json.
  bool may_be_empty = false;  // A rate of no mutants passes, as it must for a change with none.
};

// Reads a campaign's "gates" object, or what to_json() made of one.
Gates read_gates(const json::Value& value);
json::Value to_json(const Gates& gates);

// One result for each gate that is set, and one for the changes that have an expected result. None
// passes while work is pending, so the gates are for a whole campaign and not for a shard. An
// earlier report that cannot be read fails its gates.
std::vector<GateResult> check_gates(const Gates& gates, const Score& score);

}  // namespace numoracle::score
