// Works out which parts of each node are needed to compute chosen parts of a program's outputs.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "noise/box.hpp"

namespace numoracle::check {

// A part is a box whose indices rise on each axis. The part with no axes is the whole of a tensor.
using Part = noise::Box;

// A sample has a part of the cast that stores each output.
using OutputSample = std::vector<Part>;

// Gives the part with no axes for a box that covers the shape, so that equal parts compare equal.
Part as_part(noise::Box box, const Shape& shape);
Shape shape_of_part(const Part& part, const Shape& whole);

// Says how one part of a node is made.
struct PartRecipe {
  Part computed;  // This is the part itself, or a larger one from which it is then picked.
  std::vector<std::optional<Part>> operands;  // An operand of `concat` may not be needed.
  bool rearranges = false;  // The node is a view, and its elements must be found one by one.
};

// A node that is read in two different parts is computed twice. Picking both from their union would
// put a movement between two operations, and hide liberties such as re-associating a product.
struct PartsNeeded {
  std::vector<std::map<Part, PartRecipe>> by_node;
  double work = 0;
};

// `outputs` has a part of the cast that stores each output, or nothing for one that is left out.
// The work is infinite if the parts multiply out of hand.
PartsNeeded parts_needed(const ir::Program& program,
                         const std::vector<std::optional<Part>>& outputs);

// Estimates what the regions of a whole program cost. The unit is one operation on one element.
double work_of(const ir::Program& program);

}  // namespace numoracle::check
