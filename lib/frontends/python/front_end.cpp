#include "frontends/python/front_end.hpp"

#include <cstdlib>
#include <mutex>

#include "device/cuda/gpu.hpp"
#include "frontends/python/settings.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "worker/worker.hpp"

namespace numoracle::frontends {
namespace {

std::string interpreter() {
  const char* chosen = std::getenv("NUMORACLE_PYTHON");
  return chosen != nullptr ? chosen : "python3";
}

worker::WorkerCommand python_worker(const worker::WorkerOptions& options) {
  return worker::worker_command({interpreter(), "-m", "numoracle.worker"}, options);
}

// Importing PyTorch takes longer than reading a subject, so each thread keeps its worker.
json::Value ask_without_gpu(const json::Value& request) {
  thread_local const worker::SharedMemory memory;
  thread_local worker::Worker process(python_worker({}).words, memory);
  try {
    return process.request(request);
  } catch (const worker::WorkerDied&) {
    if (run_process({interpreter(), "-c", "import numoracle.worker"}).status == 0) {
      throw;
    }
  }
  throw EnvironmentError(
      "a Python subject needs the numoracle package, which `{}` lacks; run "
      "`pip install '.[triton]'` in numoracle's folder, or set NUMORACLE_PYTHON",
      interpreter());
}

// Reading a subject needs no GPU, but host code may insist on tensors that are on one.
json::Value ask(json::Value request, const worker::AnalysisJob& job) {
  request.set("shapes", worker::describe_shapes(job.subject, job.implementation));
  request.set("architecture", job.architecture);
  try {
    return ask_without_gpu(request);
  } catch (const InputError&) {
    if (device::list_gpus().empty()) {
      throw;
    }
  }
  static std::mutex one_at_a_time;  // A GPU may take only one process.
  const std::scoped_lock lock(one_at_a_time);
  const worker::SharedMemory memory;
  return worker::Worker(python_worker({.gpu = 0}).words, memory).request(request);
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
    return ask_without_gpu(json::Object{{"op", "describe"}}).at("toolchain").string();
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
