// Defines the size of the emulated GPU, and the launches that its driver would refuse.
#pragma once

#include <optional>
#include <string>

#include "device/device.hpp"
#include "device/emulator/kernel.hpp"

namespace numoracle::device::emulator {

// They are few, so that a grid sized by them still makes its blocks loop on small shapes.
inline constexpr int multiprocessors = 4;

// Says why the launch is invalid, if it is.
std::optional<std::string> refusal(const Kernel& kernel, const Launch& launch, std::size_t buffers,
                                   int architecture);

}  // namespace numoracle::device::emulator
