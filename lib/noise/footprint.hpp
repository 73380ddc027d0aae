// Finds the part of each node that a sample of one output depends on, and what running it costs.
#pragma once

#include <optional>
#include <vector>

#include "noise/site.hpp"

namespace numoracle::noise {

// Gives the box of each operand from which a box of the node is computed. An operand of `concat`
// may have an empty one.
std::vector<Box> operand_boxes(const ir::Program& program, const ir::Node& node, const Box& box);

// Gives the strides at which a `view` or a `reshape` reads its operand, and nothing for any other.
std::optional<ir::Strided> strides_of(const ir::Node& node);

// No node may hold more values than this, its members' included.
inline constexpr std::int64_t most_held = 1 << 27;

// Costs are rough figures in nanoseconds. They are infinite if the sample cannot be run.
struct Footprint {
  Box sample;                             // This is a box of the output's node.
  std::vector<std::optional<Box>> boxes;  // A node that the sample does not need has none.
  double cost = 0;                        // This is for the exact run and the members.
  double exact_cost = 0;
  double overhead = 0;  // So much of `cost` would remain if every node had one element.
  double held = 0;      // The largest node holds this many values.
};

// `liberties` has an entry for each node, and the lists of `sample` must rise.
Footprint footprint_of(const ir::Program& program, const std::vector<Liberties>& liberties,
                       ir::NodeId output, Box sample);

}  // namespace numoracle::noise
