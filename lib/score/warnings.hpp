// Finds the passes that show little: wide regions, outputs that are all NaN, and subjects with no
// effective mutant. This is a part of score().
#pragma once

#include "score/score.hpp"

namespace numoracle::score {

// Fills in the warnings of a score and of its subjects, once everything else has been counted.
void add_warnings(const Facts& facts, Score& score);

}  // namespace numoracle::score
