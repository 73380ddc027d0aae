// Turns a PTX entry into a kernel that the machine can run.
#pragma once

#include <optional>
#include <string_view>

#include "device/emulator/kernel.hpp"

namespace numoracle::device::emulator {

// An instruction that the emulator lacks becomes an exit that throws Unsupported if it is reached.
Kernel translate(const ptx::Module& module, const ptx::Routine& entry);

// Gives the generic address of one of the module's variables or functions.
std::optional<std::uint64_t> address_in_module(const ptx::Module& module, std::string_view name);

}  // namespace numoracle::device::emulator
