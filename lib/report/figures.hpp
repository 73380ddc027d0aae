// The tables and sentences that several views share, as plain text.
#pragma once

#include <string>
#include <vector>

#include "report/layout.hpp"
#include "score/score.hpp"

namespace numoracle::report {

std::string title(const score::Score& score);       // What ran, and where.
std::string conclusion(const score::Score& score);  // The result in one sentence.
std::string census(const score::Score& score);      // Mutants by status, and correct builds.

Table oracle_table(const score::Score& score);
Table false_alarm_table(const score::Score& score);
Table contribution_table(const score::Score& score);
Table kill_table(const score::Score& score, const std::vector<score::Tally>& parts,
                 const std::string& heading);

// Whether the campaign is more than change pairs without mutants.
bool scores_mutants(const score::Score& score);

Table change_table(const score::Score& score);
std::string change_outcome(const score::ScoredChange& change);  // "fault exposed, fix accepted"
std::string change_text(const score::ScoredChange& change);     // The outcome and its evidence.

// What a reader of oracle_table() needs to know.
std::vector<std::string> oracle_notes(const score::Score& score);

// The score's own warnings, and those that follow from its figures.
std::vector<std::string> warnings(const score::Score& score);

// For each subject that has one: which builds numoracle rejected or crashed, and the explanation.
std::vector<std::string> faults(const score::Score& score);

// "rms_norm.cu:41", or the subject for a build that edits no file.
std::string place(const score::ScoredBuild& build);

// Where and why numoracle rejected a run; empty if there is no evidence.
std::string explanation(const std::optional<score::Evidence>& rejection);

// One edit that survives numoracle, in every subject where it does.
using Survivor = std::vector<const score::ScoredMutant*>;

// Those that a gate names come first. A subject whose original is always rejected is left out.
std::vector<Survivor> survivors(const score::Score& score);

// The place and the description; then a line for each subject; then the diff.
std::string survivor_text(const Survivor& survivor, std::size_t diff_lines);

}  // namespace numoracle::report
