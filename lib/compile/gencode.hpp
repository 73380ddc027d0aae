// Chooses, among the targets that a user's build has, the one that a device runs.
#pragma once

#include <span>

#include "ptx/target.hpp"

namespace numoracle::compile {

// One image in the binary that nvcc makes, as in `-gencode arch=compute_80,code=sm_86`.
struct Gencode {
  ptx::Target source;  // The source is compiled for this, which decides __CUDA_ARCH__.
  ptx::Target image;
  bool is_machine_code = false;  // Otherwise it is PTX, which the driver assembles.
};

// The source's target in the image that the driver would load on a device of this architecture: the
// newest machine code that fits, or else the newest PTX. If it could load none, this is the nearest
// target, which need not run there. With no gencodes, it is the device's own. A target that is too
// old for the toolkit is chosen last.
ptx::Target choose_target(std::span<const Gencode> gencodes, int architecture);

}  // namespace numoracle::compile
