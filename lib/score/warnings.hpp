// Finds the passes that show little: wide regions, outputs that are all NaN, and subjects with no
// effective mutant. This is a part of score().
#pragma once

#include <string>
#include <vector>

#include "score/score.hpp"

namespace numoracle::score {

// Fills in the warnings of a score and of its subjects, once everything else has been counted.
void add_warnings(const Facts& facts, Score& score);

// Lists the first few names, and says how many more there are.
std::string some_of(std::vector<std::string> names);

}  // namespace numoracle::score
