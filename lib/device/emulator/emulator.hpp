// Opens a device that interprets PTX on the calling thread, checking every access.
#pragma once

#include <memory>

#include "device/controls.hpp"

namespace numoracle::device {

// The architecture decides which modules load, the tensor-core model and the limits of a launch.
std::unique_ptr<Device> open_emulator(int architecture);

// Gives what that device tells host code of itself.
DeviceAttributes emulated_attributes(int architecture);

}  // namespace numoracle::device
