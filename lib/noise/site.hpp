// Says what errors a kernel makes at one node, and where nothing sound can be said of them.
#pragma once

#include "noise/cloud.hpp"
#include "noise/liberties.hpp"
#include "oracle/arithmetic.hpp"

namespace numoracle::noise {

inline bool is_16_bits(Format working) {
  return info(working).is_float && info(working).precision < info(Format::f32).precision;
}

inline bool works_in_16_bits(const ir::Node& node) {
  return node.rounds() && is_16_bits(node.precision);
}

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
Disturbances optional_rounding_errors(const Cloud& operand, Conversion conversion);

// Gives the errors with which an operation may read an operand, by converting or flushing it.
Disturbances reading_errors(const Cloud& operand, const oracle::DeclaredArithmetic& arithmetic);

// Gives the errors of a result that is only known to be within relative·|value| + absolute.
Disturbances bounded_errors(const NodeSite& site, const Array& relative, const Array& absolute);

Disturbances mark_errors(const NodeSite& site);

// `growth` is the result's, as in Cloud.
Disturbances elementwise_errors(const NodeSite& site, const std::optional<Array>& growth);

// Gives Cloud::growth for the result.
std::optional<Array> growth_of(const NodeSite& site);

// Members stay far nearer to the exact value than the limit does. This gives the errors that they
// would miss: those from a kink, a step or a pole that lies within a kernel's reach.
Disturbances nonlinear_errors(const NodeSite& site);

// Gives `unknown` at each rank that errors, a tie or a free order may give to another index.
Array open_ranks(const NodeSite& site);

// A member has one copy of each value, but a kernel may compute a value again for each use. This
// gives the errors that would then fail to cancel in an elementwise operation.
Disturbances copy_errors(const NodeSite& site);

// These are for the operations that accumulate.
Disturbances line_errors(const NodeSite& site);
Disturbances contraction_errors(const NodeSite& site);

// This is for `scatter` and `scatter_add`.
Disturbances scatter_errors(const NodeSite& site);

// This is for `prod` and `cumprod`.
Disturbances line_product_errors(const NodeSite& site);

}  // namespace numoracle::noise
