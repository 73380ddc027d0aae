// Finds the lines of a reference from which the width of its regions comes.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "oracle/steps.hpp"

namespace numoracle::oracle {

// A source is the operations of one kind on one line, with their part in the width of a region.
struct WidthSource {
  int line = 0;
  std::string_view operation;
  std::vector<ir::NodeId> nodes;
  double share = 0;
};

// Gives the few largest sources of one element's interval before the store, the largest first.
std::vector<WidthSource> widest_sources(const Steps& steps, const Data& data, int output,
                                        std::int64_t position, Interval unrounded);

// A jump is the growth of intervals in the operations of one kind on one line. Both widths are
// shares of the value.
struct Jump {
  int line = 0;
  std::string_view operation;
  double from = 0;
  double to = 0;
};

// Gives the largest jump on the way to an output. `widths` are those that an Evaluation noted.
std::optional<Jump> widest_jump(const Steps& steps, const std::vector<double>& widths, int output);

}  // namespace numoracle::oracle
