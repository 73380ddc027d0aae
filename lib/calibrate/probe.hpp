// Compiles and launches the kernels in probes/.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compile/unit_builder.hpp"
#include "device/device.hpp"

namespace numoracle::calibrate {

struct ProbeSource {
  std::string file;  // It is in probes/.
  std::string appended;
  std::vector<std::string> kernels;
  std::vector<std::string> flags;
  ptx::Target::Suffix suffix = ptx::Target::Suffix::none;
};

// These two throw EnvironmentError, since a probe that fails is no fault of the user's.
compile::Build build_probes(const ProbeSource& source, int architecture);
void run_probes(device::Device& device, const compile::Build& build,
                std::span<const device::Job> jobs);

device::Argument pointer_to(std::size_t buffer);

}  // namespace numoracle::calibrate
