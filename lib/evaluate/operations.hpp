// Says what each operation means, in f64.
#pragma once

#include "evaluate/array.hpp"

namespace numoracle::evaluate {

// Computes the value of any node but an input. Only a cast rounds.
Array value_of(const ir::Node& node, const Arrays& operands);

Array rounded(const Array& values, Conversion conversion);

}  // namespace numoracle::evaluate
