// Gates are conditions that a campaign's score must meet for the run to succeed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "score/score.hpp"
#include "support/json.hpp"

namespace numoracle::score {

struct Gates {
  std::string oracle = main_oracle;  // The gates hold this oracle to account.
  std::optional<double> min_kill_rate;
  std::optional<double> min_subtle_kill_rate;
  std::optional<double> max_resolution;
  // This is the absolute path of an earlier report.json, or of its folder.
  std::optional<std::string> compare_with;
  // If true, having no mutants fails no gate. A change under --since may well have none.
  bool may_be_empty = false;
};

// Reads a campaign's "gates" object, or what to_json() made of one.
Gates read_gates(const json::Value& value);
json::Value to_json(const Gates& gates);

// Returns a result for each gate that is set, and one for the changes that have an expected result.
// None passes while work is pending, so the gates are for a whole campaign and not for a shard. An
// earlier report that cannot be read fails its gates.
std::vector<GateResult> check_gates(const Gates& gates, const Score& score);

}  // namespace numoracle::score
