// The plain value of a program, with no error bounds.
#pragma once

#include "ir/program.hpp"
#include "tensor/tensor.hpp"

namespace numoracle::evaluate {

enum class Arithmetic {
  exact,    // In f64. Scales round, but stores only saturate. Outputs are f64 and unpacked.
  planned,  // In f64, rounding at each `cast` and store. Outputs are as declared.
  eager,    // As plain PyTorch would: each operation rounds to the tensors' own format.
};

// `inputs` holds the tensor inputs; scalars are in the program.
Tensors run(const ir::Program& program, const Tensors& inputs, Arithmetic arithmetic);

// A stored output with one code an element, in the format and shape of the cast that stores it.
Tensor unpacked(const ir::Program& program, const ir::Port& output, const Tensor& stored);

}  // namespace numoracle::evaluate
