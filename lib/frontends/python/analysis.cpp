#include "frontends/python/analysis.hpp"

#include "config/implementations.hpp"
#include "device/cuda/gpu.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/process.hpp"
#include "worker/protocol.hpp"
#include "worker/worker.hpp"

namespace numoracle::frontends {
namespace {

std::vector<std::string> working_command() {
  std::vector<std::string> command = worker::worker_command(worker::Language::python, {});
  if (run_process({command.front(), "-c", "import numoracle.worker"}).status != 0) {
    throw EnvironmentError(
        "a Python subject needs the numoracle package, which `{}` lacks; run "
        "`pip install '.[triton]'` in numoracle's folder, or set NUMORACLE_PYTHON",
        command.front());
  }
  return command;
}

// Importing PyTorch takes longer than analysing a subject, so each thread keeps its worker.
json::Value ask_without_gpu(const json::Value& request) {
  thread_local const worker::SharedMemory memory;
  thread_local worker::Worker worker(working_command(), memory);
  return worker.request(request);
}

// Analysis only compiles, but host code may insist on tensors that are on a GPU.
json::Value ask(const json::Value& request) {
  try {
    return ask_without_gpu(request);
  } catch (const InputError&) {
    if (device::list_gpus().empty()) {
      throw;
    }
  }
  const worker::SharedMemory memory;
  return worker::Worker(worker::worker_command(worker::Language::python, {.gpu = 0}), memory)
      .request(request);
}

}  // namespace

worker::Analysed analyse_python(const config::Config& config, const config::SubjectConfig& subject,
                                const config::Implementation& implementation) {
  const bool is_original = implementation.role == config::Implementation::Role::original;
  json::Object types;
  for (const auto& [name, format] : subject.types) {
    types.emplace_back(name, name_of(format));
  }
  json::Array lines;
  for (const compile::LineRange& range : subject.mutants.lines) {
    lines.emplace_back(
        json::Object{{"file", range.file}, {"first", range.first}, {"last", range.last}});
  }
  const json::Value request =
      json::Object{{"op", "analyse"},
                   {"subject", subject.name},
                   {"settings", implementation.settings},
                   {"file", absolute_path(config::source_path(implementation.settings))},
                   {"root", absolute_path(config.root)},
                   {"types", types},
                   {"shapes", worker::describe_shapes(subject, implementation)},
                   {"mutants", is_original && subject.mutants.enabled},
                   {"variants", is_original && config.generated_variants},
                   {"operators", subject.mutants.operators},
                   {"functions", subject.mutants.functions},
                   {"lines", lines}};
  return worker::analysed_from_json(ask(request));
}

std::string python_toolchain() {
  return ask_without_gpu(json::Object{{"op", "describe"}}).at("toolchain").string();
}

}  // namespace numoracle::frontends
