#include "noise/rescaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <vector>

namespace numoracle::noise {
namespace {

// Gives what a rescale multiplies by, beyond the exact factor, when the new maximum is `peak`.
// Near 0, an H200's ex2.approx acts as if it cut its argument to 23 bits after the point, and
// rounded its result away from 1.
double stray_factor(double peak, bool is_approximate) {
  const double product = static_cast<float>(peak) * double{std::numbers::log2e_v<float>};
  const double stray = product - static_cast<float>(product);
  if (!is_approximate) {
    return static_cast<float>(std::exp2(stray));
  }
  const double factor = std::exp2(std::trunc(stray * 0x1p23) * 0x1p-23);
  return factor > 1 ? std::ceil(factor * 0x1p23) * 0x1p-23 : std::floor(factor * 0x1p24) * 0x1p-24;
}

// Gives the ratio of the kernel's total to the exact one.
double drift_of_total(const std::vector<double>& line, Rescaling how) {
  struct Lane {
    double peak = -std::numeric_limits<double>::infinity();
    double factor = 1;
    double total = 0;
  };
  std::vector<Lane> lanes(how.lanes);
  const double highest = std::ranges::max(line);
  double exact = 0;
  for (std::int64_t first = 0; first < std::ssize(line); first += how.tile) {
    Lane& lane = lanes[first / how.tile % how.lanes];
    double added = 0;
    for (std::int64_t k = first; k < std::min(first + how.tile, std::ssize(line)); ++k) {
      added += std::exp(line[k] - highest);
      if (line[k] > lane.peak) {
        lane.peak = line[k];
        lane.factor = stray_factor(lane.peak, how.is_approximate);
      }
    }
    lane.total = lane.total * lane.factor + added;
    exact += added;
  }
  double drifted = 0;
  for (const Lane& lane : lanes) {
    drifted += lane.total;
  }
  return std::isnormal(drifted / exact) ? drifted / exact : 1;
}

}  // namespace

Array with_drift(const ir::Node& node, const Array& logits, const Array& exact, Rescaling how) {
  const evaluate::Lines lines(logits.shape(), node.axis());
  const std::int64_t kept = exact.shape()[node.axis()];
  const Array result(exact.shape());
  std::vector<double> line(lines.length);
  for (std::int64_t i = 0; i < lines.outer * lines.inner; ++i) {
    const Places sources(lines, i, lines.length);
    for (std::int64_t k = 0; k < lines.length; ++k) {
      line[k] = logits.data()[sources(k)];
    }
    const double drift = drift_of_total(line, how);
    const double shift = node.op == ir::Op::logsumexp ? std::log(drift) : -std::log(drift);
    const Places places(lines, i, kept);
    for (std::int64_t k = 0; k < kept; ++k) {
      const double value = exact.data()[places(k)];
      result.data()[places(k)] = node.op == ir::Op::softmax ? value / drift : value + shift;
    }
  }
  return result;
}

}  // namespace numoracle::noise
