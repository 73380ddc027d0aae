// A device profile from measurements, which are taken against the default profile.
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

// Each default bound, scaled until it just covers what was measured. A sample can only widen one.
oracle::Profile profile_of(const Calibration& calibration);

// What the default profile does not cover, one sentence each.
std::vector<std::string> uncovered(const Calibration& calibration);

std::string table_of(const Calibration& calibration);

}  // namespace numoracle::calibrate
