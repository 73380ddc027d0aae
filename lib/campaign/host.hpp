// The machine that a run has to work with: its GPUs, or else the emulator.
#pragma once

#include "config/config.hpp"
#include "device/device.hpp"
#include "worker/protocol.hpp"

namespace numoracle::campaign {

enum class Backend { automatic, gpu, cpu };

struct Host {
  int gpus = 0;  // With none, the emulator runs everything.
  device::Description device;
  double timeout_seconds = 0;

  // Crews take the GPUs in turn.
  worker::WorkerOptions options_of_crew(int index) const;
};

// `wanted` has the timeout, and the architecture for the emulator. Throws EnvironmentError if the
// machine lacks the backend.
Host find_host(Backend backend, const worker::WorkerOptions& wanted);

// Throws EnvironmentError if some kernel needs another architecture than the device's.
void require_architectures(const Host& host, const config::Config& config);

}  // namespace numoracle::campaign
