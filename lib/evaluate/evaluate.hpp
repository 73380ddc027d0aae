// Computes the plain value of a program, with no error bounds.
#pragma once

#include "ir/program.hpp"
#include "tensor/tensor.hpp"

namespace numoracle::evaluate {

// Every operation is computed in f64. This says where its result is then rounded.
enum class Roundings {
  exact,    // Scales round, but stores only saturate. Outputs are f64 and unpacked.
  planned,  // Each `cast` and store rounds. Outputs are as declared.
  eager,    // Each operation also rounds to its tensors' format, as in plain PyTorch.
};

// `inputs` holds the tensor inputs; scalars are in the program.
Tensors run(const ir::Program& program, const Tensors& inputs, Roundings roundings);

// Gives a stored output with one code an element, in the format and shape of the cast that stores
// it.
Tensor unpacked(const ir::Program& program, const ir::Port& output, const Tensor& stored);

}  // namespace numoracle::evaluate
