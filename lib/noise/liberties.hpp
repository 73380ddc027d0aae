// Finds the liberties that a kernel has at each node because of the node's surroundings.
#pragma once

#include <vector>

#include "ir/program.hpp"
#include "oracle/profile.hpp"

namespace numoracle::noise {

// The oracle grants these when it lowers the program, and the noise test grants the same.
struct Liberties {
  Format unit_format = Format::f64;  // A tensor core multiplies in this. It is f64 if none does.
  bool is_running = false;           // A mean may be Welford's, or a softmax divided out late.
  double late_divisor = 0;           // A sum may be this many times larger, and be divided later.

  // A kernel may take an optional rounding for one use of a value and not for another, so errors
  // that cancel in a member need not cancel there. Both of these are that rounding's unit, or 0.
  double reread_unit =
      0;                  // The node uses an operand several times, as a product or a softmax does.
  double apart_unit = 0;  // Several nodes read this node's value.
};

std::vector<Liberties> liberties_of(const ir::Program& program, const oracle::Profile& profile);

// True of `allow` and `maybe`: a kernel may round at such a node, or not.
inline bool is_optional_rounding(const ir::Node& node) {
  return node.op == ir::Op::allow || node.op == ir::Op::maybe;
}

}  // namespace numoracle::noise
