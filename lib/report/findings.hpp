// Several views share these plain texts of what a reader has to act on: warnings, correct builds
// that failed, and survivors.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "score/score.hpp"

namespace numoracle::report {

// Returns the warnings of the score and of its gates, and those that follow from its figures.
std::vector<std::string> warnings(const score::Score& score);

// Returns a text for each subject in which a correct build was rejected or crashed, which says why.
std::vector<std::string> faults(const score::Score& score);

// Returns a place such as "rms_norm.cu:41", or the subject for a build that edits no file.
std::string place(const score::ScoredBuild& build);

// Says where and why numoracle rejected a run. The text is empty if there is no evidence.
std::string explanation(const std::optional<score::Evidence>& rejection);

// A survivor is one edit that survives numoracle, in every subject where it does.
using Survivor = std::vector<const score::ScoredMutant*>;

// The survivors that a gate names come first. A subject whose original is always rejected is left
// out.
std::vector<Survivor> survivors(const score::Score& score);

// The text has the place and the description, then a line for each subject, and then the diff.
std::string survivor_text(const Survivor& survivor, std::size_t diff_lines);

}  // namespace numoracle::report
