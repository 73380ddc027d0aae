// Several views share these tables and sentences, which are plain text.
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

// Says what a pass is worth: the coarsest resolution among the subjects. It is empty if none has
// one.
std::string resolution(const score::Score& score);

// A test suite is the only oracle of its score, so there the table has a row for each family.
std::string oracle_heading(const score::Score& score);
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

}  // namespace numoracle::report
