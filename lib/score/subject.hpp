// Counts one subject's kills and false alarms into every tally that it belongs to.
// This is a part of score().
#pragma once

#include "score/score.hpp"
#include "score/sweep.hpp"

namespace numoracle::score {

// `score.total` must already name the oracles.
void add_subject(const SubjectFacts& subject, Score& score, SweepCounts& sweep);

}  // namespace numoracle::score
