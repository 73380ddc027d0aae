// What a run has to work with: its devices and its compilers.
#pragma once

#include <string>
#include <vector>

#include "config/config.hpp"
#include "worker/protocol.hpp"

namespace numoracle::campaign {

enum class Backend { automatic, gpu, cpu };

struct Machine {
  int gpus = 0;  // None: the emulator runs everything.
  device::Description device;
  worker::WorkerOptions emulator;
  std::string cuda_compiler;  // Each is empty unless a subject needs it.
  std::string python_compiler;
};

// Throws EnvironmentError if the machine cannot run the campaign.
Machine find_machine(const config::Config& config, Backend backend,
                     const worker::WorkerOptions& options);

}  // namespace numoracle::campaign
