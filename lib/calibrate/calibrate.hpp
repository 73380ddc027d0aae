// Makes a device profile from measurements, which are taken against the default profile.
#pragma once

#include <string>
#include <vector>

#include "calibrate/functions.hpp"
#include "calibrate/tensor_cores.hpp"

namespace numoracle::calibrate {

struct Calibration {
  device::Description device;
  std::string compiler;
  std::vector<FunctionMeasurement> functions;
  std::vector<TensorCoreMeasurement> tensor_cores;
};

// Throws EnvironmentError on a device older than Ampere.
Calibration measure(device::Device& device);

// Scales each default bound until it just covers what was measured. A sample can only widen one.
oracle::Profile profile_of(const Calibration& calibration);

// Says what the default profile does not cover, in one sentence for each thing.
std::vector<std::string> uncovered(const Calibration& calibration);

std::string table_of(const Calibration& calibration);

}  // namespace numoracle::calibrate
