// Runs a program as a randomly chosen conforming kernel would.
#pragma once

#include <cstdint>

#include "machine.hpp"
#include "tensor/tensor.hpp"

namespace numoracle::soundness {

// The seed picks the kernel. Outputs must not be packed.
Tensors execute(const ir::Program& program, const Tensors& inputs, const oracle::Profile& profile,
                std::uint64_t seed, Fault fault = Fault::none, Conduct conduct = Conduct::any);

}  // namespace numoracle::soundness
