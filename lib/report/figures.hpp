// The tables and sentences that several views share, as plain text.
#pragma once

#include <string>
#include <vector>

#include "report/layout.hpp"
#include "score/score.hpp"

namespace numoracle::report {

// The title says what ran and where, and the conclusion gives the result in one sentence. The
// census counts the mutants by status, and the correct builds.
std::string title(const score::Score& score);
std::string conclusion(const score::Score& score);
std::string census(const score::Score& score);

// Says which subjects were compiled for which target. It is empty unless there are several targets,
// since the title names a single one.
std::string targets(const score::Score& score);

Table oracle_table(const score::Score& score);
Table false_alarm_table(const score::Score& score);
Table contribution_table(const score::Score& score);
Table kill_table(const score::Score& score, const std::vector<score::Tally>& parts,
                 const std::string& heading);

// False if the campaign is only change pairs, without mutants.
bool scores_mutants(const score::Score& score);

Table change_table(const score::Score& score);

// The outcome is a few words, such as "fault exposed, fix accepted". The text adds its evidence.
std::string change_outcome(const score::ScoredChange& change);
std::string change_text(const score::ScoredChange& change);

// These sentences say what a reader of oracle_table() needs to know.
std::vector<std::string> oracle_notes(const score::Score& score);

// Returns the warnings of the score and of its gates, and those that follow from its figures.
std::vector<std::string> warnings(const score::Score& score);

// Returns a text for each subject in which a correct build was rejected or crashed, which says why.
std::vector<std::string> faults(const score::Score& score);

// Returns a place such as "rms_norm.cu:41", or the subject for a build that edits no file.
std::string place(const score::ScoredBuild& build);

// Says where and why numoracle rejected a run. The text is empty if there is no evidence.
std::string explanation(const std::optional<score::Evidence>& rejection);

// One edit that survives numoracle, in every subject where it does.
using Survivor = std::vector<const score::ScoredMutant*>;

// The survivors that a gate names come first. A subject whose original is always rejected is left
// out.
std::vector<Survivor> survivors(const score::Score& score);

// The text has the place and the description, then a line for each subject, and then the diff.
std::string survivor_text(const Survivor& survivor, std::size_t diff_lines);

}  // namespace numoracle::report
