#include "campaign/machine.hpp"

#include <algorithm>

#include "compile/compiler.hpp"
#include "device/cuda/gpu.hpp"
#include "device/emulator/emulator.hpp"
#include "frontends/python/analysis.hpp"
#include "support/error.hpp"

namespace numoracle::campaign {
namespace {

// Launch sizes and cached results assume one kind of device.
void require_one_kind(const std::vector<device::Description>& gpus) {
  for (const device::Description& gpu : gpus) {
    if (gpu.name != gpus.front().name) {
      throw EnvironmentError(
          "this machine has both {} and {}; choose one kind with CUDA_VISIBLE_DEVICES",
          gpus.front().name, gpu.name);
    }
  }
}

}  // namespace

Machine find_machine(const config::Config& config, Backend backend,
                     const worker::WorkerOptions& options) {
  const std::vector<device::Description> gpus =
      backend == Backend::cpu ? std::vector<device::Description>() : device::list_gpus();
  if (backend == Backend::gpu && gpus.empty()) {
    throw EnvironmentError(
        "--backend gpu: no GPU was found; `numoracle doctor` says why, and "
        "--backend cpu needs none");
  }
  require_one_kind(gpus);
  Machine machine{.gpus = static_cast<int>(gpus.size()), .emulator = options};
  machine.device =
      gpus.empty() ? device::open_emulator(options.architecture)->describe() : gpus.front();
  machine.emulator.architecture = machine.device.architecture;

  for (const config::SubjectConfig& subject : config.subjects) {
    if (machine.device.architecture < subject.min_architecture) {
      throw EnvironmentError(
          "{} needs sm_{} or later, and {} is sm_{}; the emulator takes --architecture {}",
          subject.kernel, subject.min_architecture, machine.device.name,
          machine.device.architecture, subject.min_architecture);
    }
    for (const config::Implementation& implementation : subject.implementations) {
      std::string& compiler =
          implementation.is_python() ? machine.python_compiler : machine.cuda_compiler;
      if (compiler.empty()) {
        compiler = implementation.is_python() ? frontends::python_toolchain()
                                              : compile::Compiler().describe();
      }
    }
  }
  return machine;
}

}  // namespace numoracle::campaign
