// Finds the model that a device's tensor cores follow, from random dot products.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/device.hpp"
#include "oracle/profile.hpp"

namespace numoracle::calibrate {

struct TensorCoreMeasurement {
  std::string instruction;  // It is "mma" or "wgmma".
  Format format = Format::f16;
  std::optional<oracle::TensorCore> model;  // This model gives every result, bit for bit.
  double share_of_bound = 0;  // This is the largest error over what the profile's models allow.
};

std::vector<TensorCoreMeasurement> measure_tensor_cores(device::Device& device,
                                                        const oracle::Profile& profile,
                                                        std::size_t trial_count = 16384);

}  // namespace numoracle::calibrate
