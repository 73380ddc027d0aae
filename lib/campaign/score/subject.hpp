// Counts one subject's kills and false alarms into every tally that it belongs to. Part of score().
#pragma once

#include "campaign/score.hpp"
#include "campaign/score/sweep.hpp"

namespace numoracle::campaign {

// `score.total` must already name the oracles.
void add_subject(const SubjectFacts& subject, Score& score, SweepCounts& sweep);

}  // namespace numoracle::campaign
