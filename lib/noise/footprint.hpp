// Chooses a sample of one output, and finds the part of each node that the sample depends on.
#pragma once

#include <optional>
#include <vector>

#include "noise/box.hpp"

namespace numoracle::noise {

// Gives the box of each operand from which a box of the node is computed. An operand of `concat`
// may have an empty one.
std::vector<Box> operand_boxes(const ir::Program& program, const ir::Node& node, const Box& box);

// Gives the strides at which a `view` or a `reshape` reads its operand, and nothing for any other.
std::optional<ir::Strided> strides_of(const ir::Node& node);

struct Footprint {
  Box sample;                             // This is a box of the output's node.
  std::vector<std::optional<Box>> boxes;  // A node that the sample does not need has none.
  double cost = 0;                        // It is about the nanoseconds that the members take.
};

// Estimates what the whole output would cost.
double whole_cost(const ir::Program& program, ir::NodeId output);

// Takes the whole output if that costs no more than `budget`, and otherwise rows and columns from
// all over it, with the first and the last. Gives nothing if even the least sample costs too much.
std::optional<Footprint> choose_footprint(const ir::Program& program, ir::NodeId output,
                                          double budget);

}  // namespace numoracle::noise
