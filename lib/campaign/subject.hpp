// The seam between a campaign and a kernel in any language: build an edit, and run a build.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "campaign/cases.hpp"
#include "campaign/machine.hpp"
#include "campaign/timings.hpp"
#include "worker/analysed.hpp"
#include "worker/worker.hpp"

namespace numoracle::campaign {

// The workers of one thread, which serve one subject after another.
struct Crew {
  Crew(const Machine& machine, int index, Timings& totals);

  Timings& timings;
  worker::SharedMemory memory;
  // It compiles too. The GPU has a process of its own, so that a fault does not cost the
  // compiler's precompiled headers.
  worker::Worker emulator;
  worker::Worker gpu;
  worker::Worker python;
};

struct Build {
  std::string fingerprint;  // Empty if it did not compile.
  std::string log;
  json::Value artifact;
};

struct RunRequest {
  std::vector<std::size_t> cases;
  std::vector<std::uint64_t> budgets;  // For each of them, in the emulator's instructions.
  bool record_lines = false;
};

// One implementation, opened in a crew's workers. A crew serves one at a time.
class Subject {
 public:
  Subject(Crew& crew, const Machine& machine, const config::SubjectConfig& config,
          const config::Implementation& implementation, const worker::Analysed& analysed,
          const Cases& cases);

  std::vector<Build> build(std::span<const edit::Edit> edits);

  // On the campaign's device.
  device::Outcome run(const Build& build, const RunRequest& request);

  // On the emulator, beside a GPU.
  bool can_screen() const { return &builder_ != &runner_; }
  device::Outcome screen(const Build& build, const RunRequest& request);

  // Of the last run of this case.
  Outputs outputs(std::size_t index) const { return cases_[index]->read_outputs(memory_.bytes()); }

  Timings& timings() const { return timings_; }

 private:
  device::Outcome run_on(worker::Worker& worker, const Build& build, const RunRequest& request);

  const Cases& cases_;
  Timings& timings_;
  worker::SharedMemory& memory_;
  worker::Worker& builder_;
  worker::Worker& runner_;
};

}  // namespace numoracle::campaign
