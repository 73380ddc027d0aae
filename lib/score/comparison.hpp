// These two gates hold a score against an earlier report. This is a part of check_gates().
#pragma once

#include "score/gates.hpp"

namespace numoracle::score {

struct ComparisonGates {
  GateResult survivors;
  GateResult false_alarms;
};

// `gates.compare_with` must be set. If that report cannot be read, both gates fail.
ComparisonGates comparison_gates(const Gates& gates, const Score& score);

}  // namespace numoracle::score
