// One subject on trial: its original is measured first, and every other build against that.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "campaign/bundle.hpp"
#include "campaign/spread.hpp"
#include "campaign/subject.hpp"
#include "store/results.hpp"

namespace numoracle::campaign {

// After start(), safe to use from several threads at once, each with its own Subject.
class Trial {
 public:
  Trial(const Bundle& bundle, std::size_t index, const Machine& machine,
        const oracle::Options& options);

  const Cases& cases() const { return cases_; }
  Subject open(Crew& crew, std::size_t implementation) const;

  // Builds and runs the original, in a subject of implementation 0.
  store::Results start(Subject& subject, const edit::Edit& original);
  bool original_runs() const { return !original_verdicts_.empty(); }

  // Builds and runs a written variant, or the kernel before a change.
  store::Results run_written(Subject& subject, std::size_t implementation,
                             const std::string& id) const;

  // Runs one build of an edit of the original.
  score::Execution execute(Subject& subject, const Build& build, edit::Role role) const;

  std::optional<bool> reached(const edit::Edit& edit) const;

  // Throws EnvironmentError unless the original still runs as it did, so that a sick device does
  // not pass for kills.
  void check_device(Subject& subject) const;

 private:
  Build build_whole(Subject& subject, std::size_t implementation) const;
  device::Outcome run_whole(Subject& subject, const Build& build, std::size_t implementation,
                            const RunRequest& request) const;
  void prepare_screening(Subject& subject, std::vector<std::string>& warnings);
  void learn_from_emulation(const RunRequest& request, device::Outcome outcome);
  void sample_original(Subject& subject);
  std::optional<device::Crash> screen(Subject& subject, const Build& build) const;
  score::Execution judge(const Subject& subject, edit::Role role) const;

  const config::Config& campaign_;
  const config::SubjectConfig& config_;
  const std::vector<worker::Analysed>& analyses_;
  const Machine& machine_;
  Cases cases_;

  RunRequest correct_request_;  // Every case.
  RunRequest mutant_request_;   // The same, with budgets set by the original.
  RunRequest screening_request_;
  Build original_;
  std::vector<Spread> spreads_;
  std::vector<Verdict> original_verdicts_;
  device::Outcome coverage_;
};

}  // namespace numoracle::campaign
