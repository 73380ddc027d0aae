// Opens a device that interprets PTX on the calling thread, checking every access.
#pragma once

#include <memory>

#include "device/device.hpp"

namespace numoracle::device {

// The architecture decides which modules load, the tensor-core model and the limits of a launch.
std::unique_ptr<Device> open_emulator(int architecture);

}  // namespace numoracle::device
