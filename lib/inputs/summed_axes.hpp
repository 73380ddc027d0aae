// Follows a reference's sums back to the axes of the inputs that they run along.
#pragma once

#include <map>

#include "ir/program.hpp"

namespace numoracle::inputs {

// This is how an input can make a term of a sum vanish.
enum class Vanishing {
  at_zero,            // The term is a multiple of the element.
  at_minus_infinity,  // The term is the element's exponential, as in a softmax.
};

// Both maps go by the node of an input.
using Vanishings = std::map<ir::NodeId, Vanishing>;
using Axes = std::map<ir::NodeId, int>;

// Finds inputs that empty the reference's longest sums where they vanish, and the axis of each that
// those sums run along. Of a product it takes one factor, and of an addition every term.
Axes longest_summed_axes(const ir::Program& program, const Vanishings& candidates);

}  // namespace numoracle::inputs
