#include "campaign/subject.hpp"

#include <numeric>

#include "frontends/cuda/analysis.hpp"

namespace numoracle::campaign {
namespace {

// Crews take the GPUs in turn.
worker::WorkerOptions device_options(const Machine& machine, int crew) {
  worker::WorkerOptions options = machine.emulator;
  if (machine.gpus > 0) {
    options.gpu = crew % machine.gpus;
  }
  return options;
}

}  // namespace

Crew::Crew(const Machine& machine, int index, Timings& totals)
    : timings(totals),
      emulator(worker::worker_command(worker::Language::cuda, machine.emulator), memory),
      gpu(worker::worker_command(worker::Language::cuda, device_options(machine, index)), memory),
      python(worker::worker_command(worker::Language::python, device_options(machine, index)),
             memory) {}

Subject::Subject(Crew& crew, const Machine& machine, const config::SubjectConfig& config,
                 const config::Implementation& implementation, const worker::Analysed& analysed,
                 const Cases& cases)
    : cases_(cases),
      timings_(crew.timings),
      memory_(crew.memory),
      builder_(implementation.is_python() ? crew.python : crew.emulator),
      runner_(implementation.is_python() || machine.gpus == 0 ? builder_ : crew.gpu) {
  json::Array shapes = worker::describe_shapes(config, implementation);
  if (!implementation.is_python()) {
    const std::vector<frontends::Invocation> invocations = frontends::make_invocations(
        config, implementation, analysed, machine.device.multiprocessors);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      shapes[i].set("invocation", to_json(invocations[i]));
    }
  }
  memory_.reserve(cases.back()->end());
  json::Array places;
  for (const auto& input : cases) {
    input->write_inputs(memory_.bytes());
    const json::Array offsets(input->offsets().begin(), input->offsets().end());
    places.emplace_back(json::Object{{"shape", input->shape()}, {"offsets", offsets}});
  }
  const json::Value request = json::Object{{"op", "open"},
                                           {"code", analysed.code},
                                           {"shapes", shapes},
                                           {"cases", places},
                                           {"memory", memory_.bytes().size()}};
  builder_.open(request);
  runner_.open(request);
}

std::vector<Build> Subject::build(std::span<const edit::Edit> edits) {
  const Stopwatch stopwatch(timings_.compiling);
  json::Array listed;
  for (const edit::Edit& edit : edits) {
    listed.push_back(edit::to_json(edit));
  }
  const json::Value reply = builder_.request(json::Object{{"op", "build"}, {"edits", listed}});
  std::vector<Build> builds;
  for (const json::Value& entry : reply.at("builds").array()) {
    if (entry.at("compiled").boolean()) {
      builds.push_back(
          {.fingerprint = entry.at("fingerprint").string(), .artifact = entry.at("artifact")});
    } else {
      builds.push_back({.log = entry.at("log").string()});
    }
  }
  return builds;
}

device::Outcome Subject::run_on(worker::Worker& worker, const Build& build,
                                const RunRequest& request) {
  const json::Value reply = worker.request(
      json::Object{{"op", "run"},
                   {"artifact", build.artifact},
                   {"cases", json::Array(request.cases.begin(), request.cases.end())},
                   {"budgets", json::Array(request.budgets.begin(), request.budgets.end())},
                   {"record_lines", request.record_lines}});
  if (!reply.at("usable").boolean()) {
    worker.stop();
  }
  device::Outcome outcome = worker::outcome_from_json(reply);
  if (const json::Value* seconds = reply.find("seconds");
      seconds != nullptr && !outcome.crash && !outcome.instructions.empty()) {
    timings_.emulator_seconds += seconds->number();
    timings_.emulator_instructions +=
        std::reduce(outcome.instructions.begin(), outcome.instructions.end());
  }
  return outcome;
}

device::Outcome Subject::run(const Build& build, const RunRequest& request) {
  const Stopwatch stopwatch(timings_.running);
  return run_on(runner_, build, request);
}

device::Outcome Subject::screen(const Build& build, const RunRequest& request) {
  const Stopwatch stopwatch(timings_.screening);
  return run_on(builder_, build, request);
}

}  // namespace numoracle::campaign
