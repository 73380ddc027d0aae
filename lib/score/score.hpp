// A score is what a campaign's facts add up to. Every figure in every report comes from score().
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "score/facts.hpp"

namespace numoracle::score {

inline constexpr const char* normal_group = "normal";

// A status says what became of a build. It never depends on an oracle.
enum class Status {
  effective,
  no_effect,
  crashed,
  equivalent,
  duplicate,
  not_compiled,
  suppressed,
  pending,
  ran,  // An original or a variant has this in place of the first two.
};

// An effect says how an effective mutant shows on the `normal` group.
enum class Effect { latent, subtle, gross };

// Reports use these words, which follow the order of the enums.
const std::vector<std::string>& status_names();
const std::vector<std::string>& effect_names();
const std::string& name_of(Status status);
const std::string& name_of(Effect effect);
const std::string& name_of(ChangeResult result);

// An element is a stored value beside its region.
struct Element {
  std::string name;  // "y[3, 17]"
  double value = 0;
  double low = 0;
  double high = 0;
};

// Evidence is one run that numoracle rejected, with the reason.
struct Evidence {
  std::string group;
  std::string shape;
  std::string text;
  std::vector<Element> elements;
  std::string rejected_by;  // It is "regions", which is proof, or "noise", which is evidence.
};

// This is what mutants and correct builds have in common.
struct ScoredBuild {
  std::string id;
  std::string kernel;
  std::string subject;
  std::string operator_name;
  std::string description;
  std::string file;  // This is a key of Score::sources, or empty if the build edits no file.
  edit::Position begin;
  edit::Position end;
  std::string diff;
  Status status = Status::pending;
  // This holds the crash, the compiler's error, the reason for suppression, or a remark.
  std::optional<std::string> detail;
  std::optional<std::string> duplicate_of;
  std::vector<std::string> exposed_by;  // numoracle rejects the build on these input groups.
  std::optional<Evidence> rejection;
};

struct ScoredMutant : ScoredBuild {
  std::string family;
  std::string function;
  // This replaces the text from begin to end. It is absent if the edit changes other text too.
  std::optional<std::string> replacement;
  std::optional<Effect> effect;  // Only an effective mutant has one.
  std::vector<std::string> killed_by;
  std::optional<bool> reached;
  bool screened = false;
  // True if the mutant survives, and the regions are too wide on the inputs that would show it.
  bool hidden_by_width = false;

  bool is_killed_by(std::string_view oracle) const;
  // A mutant survives if it is effective and the oracle does not kill it.
  bool survives(std::string_view oracle = main_oracle) const;
};

// A correct build is an original or a variant. One that compiles to another's code has no runs of
// its own.
struct CorrectBuild : ScoredBuild {
  bool original = false;
  std::int64_t runs = 0;
  std::int64_t differing_runs = 0;  // In these, its outputs differ from the original's.
  std::map<std::string, std::int64_t> false_alarms;  // An oracle that has none is left out.

  std::int64_t false_alarms_of(const std::string& oracle = main_oracle) const;
};

// An operator found this edit, and made no mutant of it because the reference permits it.
struct PermittedEdit {
  std::string subject;
  std::string operator_name;
  std::string description;
  std::string file;
  int line = 0;

  bool operator==(const PermittedEdit&) const = default;
};

struct OracleTally {
  std::string name;
  std::int64_t killed = 0;
  std::int64_t subtle_killed = 0;
  std::int64_t latent_killed = 0;
  std::int64_t false_alarms = 0;
};

// A tally has the counts for a campaign or a part of it. An input group counts the mutants whose
// outputs differ on its inputs, and the kills that those inputs make. A family has no runs.
struct Tally {
  std::string name;
  std::int64_t correct_runs = 0;
  std::int64_t uncertified_runs = 0;  // These are among the correct runs.
  // This counts the correct runs again, but only once for those that have the same input and the
  // same output bits. It is 0 if the store does not say.
  std::int64_t distinct_outputs = 0;
  std::int64_t effective_mutants = 0;
  std::int64_t subtle_mutants = 0;
  std::int64_t latent_mutants = 0;
  std::vector<OracleTally> oracles;  // Every tally has the same oracles, in the same order.

  const OracleTally* find(std::string_view oracle) const;
  const OracleTally& of(std::string_view oracle) const;  // Throws InputError if there is none.
};

// This is one tolerance of the sweep, with its counts.
struct SweepPair {
  double atol = 0;
  double rtol = 0;
  std::int64_t killed = 0;
  std::int64_t subtle_killed = 0;
  std::int64_t false_alarms = 0;
  bool quiet = false;  // True if no input group has over 1% false alarms.
};

struct Kills {
  std::int64_t killed = 0;
  std::int64_t subtle_killed = 0;
  std::int64_t false_alarms = 0;
};

struct Sweep {
  std::vector<SweepPair> pairs;
  std::optional<SweepPair> best;  // This is the quiet pair with the most kills.
  Kills per_subject;              // This is the sum if each subject uses its own best pair.
};

struct SubjectScore : Tally {
  std::string kernel;
  bool liger_stands_in = false;
  std::optional<baseline::Tolerance> tuned;  // Absent until its original has run.
  std::optional<SweepPair> best_pair;
  std::vector<std::string> uncertified_groups;
  // This is the median width of the regions on `normal`, in output steps, for the widest shape.
  double median_width = 0;
  // numoracle would reject an error of scale of this size on every input of `normal`. It is absent
  // if there is one on which it would reject none.
  std::optional<double> resolution;
  std::vector<std::string> weak_groups;  // A pass shows little on some input of each of these.
  std::vector<std::string> warnings;     // Each says why the subject's result shows little.
  Compilation compilation;
};

// This is what numoracle would kill without one of its parts.
struct Contribution {
  std::string name;
  std::int64_t killed_without = 0;
  std::int64_t subtle_killed_without = 0;
};

// This compares one subject before and after a change. The kernel after it is the subject's
// original.
struct ScoredChange {
  std::string subject;
  std::string label;
  std::optional<ChangeResult> expected;
  std::optional<ChangeResult> result;  // Absent while pending.
  bool differs = false;                // True if any output differs between the two.
  // On these input groups numoracle rejects the earlier kernel or, for fix_rejected, the later one.
  std::vector<std::string> exposed_by;
  // These oracles reject the earlier kernel on an input where they accept the later one. After a
  // crash there are no outputs to judge, so the lists say nothing of any oracle.
  std::vector<std::string> noticed_by;
  std::vector<std::string> noticed_on_normal;
  std::vector<std::string> fix_rejected_by;  // These reject the later kernel on some input.
  std::optional<std::string> crash;
  std::optional<Evidence> rejection;
};

struct GateResult {
  std::string name;
  bool passed = false;
  std::string message;
  std::vector<std::string> offenders;  // These are ids of builds, or names of subjects.
  std::vector<std::string> warnings;
};

// A score stands alone: no view needs the facts, and report.json holds all of it.
struct Score {
  std::string version;  // This is the version of the numoracle that scored the campaign.
  std::string campaign;
  std::string backend;
  std::string device;
  std::string compiler;
  std::uint64_t seed = 0;

  Tally total;                              // Its oracles are those of the facts, then `tuned`.
  std::vector<std::string> own_tolerances;  // These are the oracles that the user defined.
  std::vector<Tally> groups;
  std::vector<Tally> families;
  std::vector<Tally> kernels;
  std::vector<SubjectScore> subjects;
  Sweep sweep;
  std::vector<Contribution> contributions;
  std::vector<std::string> warnings;

  // score() leaves these two to whoever checks the gates; see gates.hpp.
  std::vector<GateResult> gates;
  bool may_be_empty = false;

  std::vector<ScoredChange> changes;
  std::vector<CorrectBuild> correct_builds;
  std::vector<ScoredMutant> mutants;
  std::vector<PermittedEdit> permitted_edits;
  edit::Sources sources;

  // True for the score of a test suite, in which numoracle judged nothing.
  bool is_of_suite() const { return total.find(main_oracle) == nullptr; }
  // Names the oracle whose kills and survivors the views are about.
  const char* judge() const { return is_of_suite() ? suite_oracle : main_oracle; }

  std::int64_t count(Status status) const;  // Counts the mutants of that status.
  std::int64_t pending() const;             // Counts mutants, correct builds and changes.
  std::int64_t false_alarms() const;        // Counts those of the main oracle.
  bool gates_pass() const;
  std::vector<const CorrectBuild*> correct_builds_with(Status status) const;
  // Lists the subjects that ran, but of which no run was certified.
  std::vector<std::string> uncertified_subjects() const;
};

// The result does not depend on the order of a subject's builds after the first.
Score score(const Facts& facts);

}  // namespace numoracle::score
