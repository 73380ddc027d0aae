// Computes reductions, scans and dot products, each in a randomly chosen legal order and form.
#pragma once

#include <optional>
#include <vector>

#include "machine.hpp"

namespace numoracle::soundness {

using Line = std::vector<Addend>;

// Each of these gives the results of an operation on one line.
using LineOperation = std::vector<double>(Machine& machine, const ir::Node& node, const Line& line);

LineOperation line_sum, line_variance, line_maximum, line_minimum, softmax_family, top_indices;
LineOperation line_mean, line_product, line_sorted;
// Where a line's variance is wanted too, its mean may be Welford's running one.
LineOperation line_mean_beside_variance;

// In this scan, each element is a reduction of the line so far, in an order of its own.
template <LineOperation reduce>
std::vector<double> each_prefix(Machine& machine, const ir::Node& node, const Line& line) {
  std::vector<double> results;
  for (auto last = line.begin(); last != line.end(); ++last) {
    results.push_back(reduce(machine, node, Line(line.begin(), last + 1)).front());
  }
  return results;
}

// Computes one element of a matmul. Tensor cores would take the factors in the format `operands`.
double dot(Machine& machine, const ir::Node& node, Line products, std::optional<double> init,
           Format operands);

}  // namespace numoracle::soundness
