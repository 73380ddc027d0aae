#include "frontends/python/front_end.hpp"

#include "frontends/python/interpreter.hpp"
#include "frontends/python/settings.hpp"
#include "support/files.hpp"
#include "worker/worker.hpp"

namespace numoracle::frontends {
namespace {

// Importing PyTorch takes longer than reading a subject, so each thread keeps its worker.
json::Value ask_reader(const json::Value& request) {
  thread_local const worker::SharedMemory memory;
  thread_local worker::Worker process(python_worker({}).words, memory);
  return ask_python(process, request);
}

json::Value ask(json::Value request, const worker::AnalysisJob& job) {
  request.set("shapes", worker::describe_shapes(job.subject, job.implementation));
  request.set("architecture", job.architecture);
  return ask_reader(request);
}

class PythonFrontEnd final : public worker::FrontEnd {
 public:
  const config::Language& language() const override { return python_language(); }

  worker::SourceFindings analyse(const worker::AnalysisJob& job) const override {
    const PythonSettings settings = read_python_settings(job.implementation);
    const json::Object options{
        {"num_warps", json::Array(settings.num_warps.begin(), settings.num_warps.end())},
        {"block_sizes", json::Object(settings.block_sizes.begin(), settings.block_sizes.end())}};
    return worker::findings_from_json(
        ask(json::Object{{"op", "analyse"},
                         {"subject", job.subject.name},
                         {"file", absolute_path(job.implementation.source)},
                         {"function", settings.function},
                         {"options", options},
                         {"root", absolute_path(job.campaign.root)}},
            job));
  }

  std::string toolchain() const override {
    return ask_reader(json::Object{{"op", "describe"}}).at("toolchain").string();
  }

  std::string state(const worker::AnalysisJob& job, const json::Value& code) const override {
    return ask(json::Object{{"op", "state"}, {"code", code}}, job).at("state").string();
  }

  // Host code learns the target as it is imported, so each target has processes of its own.
  worker::WorkerRoles workers(const json::Value& code,
                              const worker::WorkerOptions& device) const override {
    worker::WorkerCommand command = python_worker(device);
    if (const json::Value* newest = code.find("newest_target"); newest != nullptr && !device.gpu) {
      command.words.insert(command.words.end(), {"--newest-target", newest->dump()});
    }
    return {.builder = command, .runner = command, .runs_host_code = true};
  }
};

}  // namespace

const worker::FrontEnd& python_front_end() {
  static const PythonFrontEnd front_end;
  return front_end;
}

}  // namespace numoracle::frontends
