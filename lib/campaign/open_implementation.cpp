#include "campaign/open_implementation.hpp"

#include <numeric>

#include "frontends/registry.hpp"

namespace numoracle::campaign {

OpenImplementation::OpenImplementation(Crew& crew, const Host& host,
                                       const config::SubjectConfig& subject,
                                       const config::Implementation& implementation,
                                       const Analysed& analysed, const Cases& cases)
    : crew_(crew), cases_(cases) {
  const worker::FrontEnd& front_end = frontends::front_end_of(implementation);
  roles_ = front_end.workers(analysed.code, crew.options());
  crew.memory().reserve(cases.back()->end());
  json::Array places;
  for (const auto& input : cases) {
    input->write_inputs(crew.memory().bytes());
    const json::Array offsets(input->offsets().begin(), input->offsets().end());
    places.emplace_back(json::Object{
        {"shape", input->shape()}, {"offsets", offsets}, {"seed", input->host_seed()}});
  }
  const json::Value request = json::Object{
      {"op", "open"},
      {"code", analysed.code},
      {"shapes",
       front_end.shapes(subject, implementation, analysed.code, host.device.multiprocessors)},
      {"cases", places},
      {"memory", crew.memory().bytes().size()}};
  crew.worker_for(roles_.builder).open(request);
  crew.worker_for(roles_.runner).open(request);
  if (roles_.screener) {
    crew.worker_for(*roles_.screener).open(request);
  }
}

std::vector<worker::BuiltEdit> OpenImplementation::build(std::span<const edit::Edit> edits) {
  const Stopwatch stopwatch(timings().compiling);
  return worker::builds_from_json(crew_.request(roles_.builder, worker::build_request(edits)),
                                  edits.size());
}

device::Outcome OpenImplementation::run_on(const worker::WorkerCommand& command,
                                           const worker::BuiltEdit& build,
                                           const worker::RunRequest& request) {
  worker::RunReply reply =
      worker::run_reply_from_json(crew_.request(command, worker::run_request(build, request)));
  const std::vector<std::uint64_t>& counts = reply.outcome.instructions;
  if (reply.seconds && !reply.outcome.crash && !counts.empty()) {
    timings().emulator_seconds += *reply.seconds;
    timings().emulator_instructions += std::reduce(counts.begin(), counts.end());
  }
  return std::move(reply.outcome);
}

device::Outcome OpenImplementation::run(const worker::BuiltEdit& build,
                                        const worker::RunRequest& request) {
  const Stopwatch stopwatch(timings().running);
  return run_on(roles_.runner, build, request);
}

device::Outcome OpenImplementation::screen(const worker::BuiltEdit& build,
                                           const worker::RunRequest& request) {
  const Stopwatch stopwatch(timings().screening);
  return run_on(*roles_.screener, build, request);
}

}  // namespace numoracle::campaign
