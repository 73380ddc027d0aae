// Says what errors a kernel makes at one node, and where nothing sound can be said of them.
#pragma once

#include "noise/cloud.hpp"
#include "oracle/arithmetic.hpp"

namespace numoracle::noise {

// These are liberties that depend on a node's surroundings. The oracle grants them when it lowers
// the program, and the noise test grants the same.
struct Liberties {
  Format unit_format = Format::f64;  // A tensor core multiplies in this. It is f64 if none does.
  bool is_running = false;           // A mean may be Welford's.
  double late_divisor = 0;           // A sum may be this many times larger, and be divided later.
};

// A site is one node with its operands, all cut down to a sample.
struct NodeSite {
  const ir::Node& node;
  const Clouds& operands;
  const Array& exact;
  const oracle::Profile& profile;
  Liberties liberties;

  oracle::DeclaredArithmetic arithmetic() const {
    return oracle::arithmetic_of(node.precision, node.math, profile);
  }

  // Tells apart the biases of different operations, and the several biases of one.
  std::uint32_t bias_kind(std::uint32_t which) const {
    const auto* function = std::get_if<ir::Function>(&node.attributes);
    const auto name = function != nullptr ? static_cast<std::uint32_t>(*function) : 0;
    return static_cast<std::uint32_t>(node.op) << 16 | name << 8 | which;
  }
};

// Gives the errors of a rounding that a kernel may make or leave out, perhaps after scaling.
Disturbances optional_rounding_errors(const Array& values, Conversion conversion);

// Gives the errors with which an operation may read an operand, by converting or flushing it.
Disturbances reading_errors(const Cloud& operand, const oracle::DeclaredArithmetic& arithmetic);

Disturbances mark_errors(const NodeSite& site);

// `growth` is the result's, as in Cloud.
Disturbances elementwise_errors(const NodeSite& site, const std::optional<Array>& growth);

// Gives Cloud::growth for the result.
std::optional<Array> growth_of(const NodeSite& site);

// Members stay far nearer to the exact value than the limit does. This gives the errors that they
// would miss: those from a kink, a step or a pole that lies within a kernel's reach.
Disturbances nonlinear_errors(const NodeSite& site);

// A member has one copy of each value, but a kernel may compute a value again for each use. This
// gives the errors that would then fail to cancel in an elementwise operation.
Disturbance copy_errors(const NodeSite& site, const Cloud& result);

// These two are for the operations that accumulate.
Disturbances line_errors(const NodeSite& site);
Disturbances contraction_errors(const NodeSite& site);

}  // namespace numoracle::noise
