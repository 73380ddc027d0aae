// A real GPU, through the driver API.
#pragma once

#include <memory>

#include "device/device.hpp"

namespace numoracle::device {

// The GPUs that CUDA_VISIBLE_DEVICES leaves; none without a driver. Makes no context.
std::vector<Description> list_gpus();

// A call of run() whose kernels take longer than `timeout_seconds` is a hang.
std::unique_ptr<Device> open_gpu(int index, double timeout_seconds);

}  // namespace numoracle::device
