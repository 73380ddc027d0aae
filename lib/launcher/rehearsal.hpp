// Finds the kernels that a call launches, by making it on a device that runs nothing.
//
// A launcher may hold hundreds of instantiations, of which the config's shapes take a few. Only
// those are compiled for each mutant.
#pragma once

#include <span>
#include <string>

#include "launcher/host_call.hpp"

namespace numoracle::launcher {

struct Rehearsal {
  CallRecord record;
  // It is false if a call could not be followed to its end, as when the host code reads what a
  // kernel wrote. A real run may then launch other kernels.
  bool is_complete = true;
  std::string crash;  // This is how the host code failed, if it did.
};

// Adds what `call` does on a device of this architecture. Throws UnsupportedCall if the host
// code is sure to do what our runtime cannot. Gives whether it asked about the device.
bool rehearse(const HostProgram& program, const HostCall& call, int architecture,
              Rehearsal& rehearsal);

// A bundle is made before its GPU is known. So host code that asks about the device is rehearsed
// with each of these numbers of multiprocessors, which span those of real GPUs.
std::span<const int> rehearsed_multiprocessors();

}  // namespace numoracle::launcher
