// The seam between a campaign and a kernel in any language: build an edit, and run a build.
#pragma once

#include <span>
#include <vector>

#include "campaign/analysed.hpp"
#include "campaign/cases.hpp"
#include "campaign/crew.hpp"
#include "worker/front_end.hpp"

namespace numoracle::campaign {

// One implementation, opened in a crew's workers. A crew serves one at a time.
class OpenImplementation {
 public:
  OpenImplementation(Crew& crew, const Host& host, const config::SubjectConfig& subject,
                     const config::Implementation& implementation, const Analysed& analysed,
                     const Cases& cases);

  // Gives one build for each edit.
  std::vector<worker::BuiltEdit> build(std::span<const edit::Edit> edits);

  // Runs a build on the campaign's device.
  device::Outcome run(const worker::BuiltEdit& build, const worker::RunRequest& request);

  // Runs a build in the emulator, in a campaign whose device is a GPU.
  bool can_screen() const { return roles_.screener.has_value(); }
  device::Outcome screen(const worker::BuiltEdit& build, const worker::RunRequest& request);

  bool runs_host_code() const { return roles_.runs_host_code; }

  // Gives the outputs of the last run of this case.
  RunOutputs outputs(std::size_t index) const {
    return cases_[index]->read_outputs(crew_.memory().bytes());
  }

  Timings& timings() const { return crew_.timings(); }

 private:
  device::Outcome run_on(const worker::WorkerCommand& command, const worker::BuiltEdit& build,
                         const worker::RunRequest& request);

  Crew& crew_;
  const Cases& cases_;
  worker::WorkerRoles roles_;
};

}  // namespace numoracle::campaign
