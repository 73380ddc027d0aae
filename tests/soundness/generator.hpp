// Makes random references, and inputs for them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "random.hpp"
#include "tensor/tensor.hpp"

namespace numoracle::soundness {

struct Variable {
  std::string name;
  Shape shape;            // There are always two axes.
  std::size_t lines = 0;  // This many lines of the reference lead up to it.
};

struct Problem {
  std::vector<std::string> lines;
  std::vector<Variable> variables;  // These are the computed variables, in order.
  Tensors inputs;

  std::string text() const;
  // Returns the reference up to one variable, which is its last output, in f32.
  std::string text_up_to(const Variable& variable) const;
};

// `core` is arithmetic, functions, casts, reductions, matrix products and quantizers. `whole` mixes
// them with `maybe`, convolutions, windows, scatters, line products, sorts and bit operators.
enum class Vocabulary { core, whole };

Problem random_problem(std::uint64_t seed, Vocabulary vocabulary = Vocabulary::core);

// Returns ordinary or extreme values of one randomly chosen kind.
Tensor random_tensor(Random& random, Format format, const Shape& shape);

}  // namespace numoracle::soundness
