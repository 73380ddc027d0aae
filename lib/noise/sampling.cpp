#include "noise/sampling.hpp"

#include <algorithm>
#include <numeric>

namespace numoracle::noise {
namespace {

constexpr std::int64_t most_sampled = 1 << 21;
constexpr std::int64_t fewest_rows = 8;
constexpr double usually_held = most_held / 3.0;
constexpr double slab_cost = 3e7;

// The end of an axis stands for any slab of it, because in a recurrence it costs the most.
Indices last_indices(std::int64_t extent, std::int64_t count) {
  Indices indices(count);
  std::iota(indices.begin(), indices.end(), extent - count);
  return indices;
}

using ChooseIndices = Indices (*)(std::int64_t extent, std::int64_t count);

Footprint footprint_with(const Ensemble& ensemble, const Shape& counts, ChooseIndices choose) {
  Box sample(counts.size());
  std::ranges::transform(ensemble.shape(), counts, sample.begin(), choose);
  return ensemble.footprint(std::move(sample));
}

// A row runs along the last axis that is longer than 1. If that is the only one, each of its
// elements comes from a row of some input.
std::int64_t rows_in(const Box& sample, const Shape& whole) {
  Shape counts;
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (whole[axis] > 1) {
      counts.push_back(std::ssize(sample[axis]));
    }
  }
  return element_count(counts) / (counts.size() > 1 ? counts.back() : 1);
}

// This is a way to cut a footprint down.
struct Halving {
  ChooseIndices choose;
  double Footprint::* cost;
  double most_left;  // An axis is halved only if no more than this share of the cost is left.
};

// Each round halves the axis that saves the most. One that saves next to nothing is not tried
// again.
template <typename IsEnough>
Footprint halved_until(const Ensemble& ensemble, Footprint best, const Halving& how,
                       IsEnough is_enough) {
  std::vector<bool> is_settled(best.sample.size());
  for (bool has_shrunk = true; has_shrunk && !is_enough(best);) {
    const Shape before = extents_of(best.sample);
    const double cost_before = best.*how.cost;
    has_shrunk = false;
    for (std::size_t axis = 0; axis < before.size(); ++axis) {
      if (before[axis] <= 1 || is_settled[axis]) {
        continue;
      }
      Shape halved = before;
      halved[axis] = (before[axis] + 1) / 2;
      Footprint tried = footprint_with(ensemble, halved, how.choose);
      is_settled[axis] = tried.*how.cost > 0.98 * cost_before;
      if (tried.*how.cost < std::min(how.most_left * cost_before, best.*how.cost)) {
        best = std::move(tried);
        has_shrunk = true;
      }
    }
  }
  return best;
}

}  // namespace

Box spread_over(const Shape& shape, std::int64_t most) {
  Shape counts = shape;
  while (element_count(counts) > most) {
    const auto first = std::ranges::find_if(counts, [](auto count) { return count > fewest_rows; });
    std::int64_t& count = first != counts.end() ? *first : *std::ranges::max_element(counts);
    count = (count + 1) / 2;
  }
  Box sample(counts.size());
  std::ranges::transform(shape, counts, sample.begin(), spread_indices);
  return sample;
}

Footprint largest_sample(const Ensemble& ensemble) {
  return ensemble.footprint(spread_over(ensemble.shape(), most_sampled));
}

std::optional<Footprint> within_budget(const Ensemble& ensemble, Footprint sample,
                                       const Budget& budget) {
  const auto is_enough = [&](const Footprint& tried) {
    const bool has_few_rows = rows_in(tried.sample, ensemble.shape()) < 2 * fewest_rows;
    const double allowed = has_few_rows ? budget.for_a_few_rows : budget.usual;
    // In a long recurrence, most of the cost does not depend on the sample.
    return tried.cost <= allowed + 3 * tried.overhead && tried.held <= usually_held;
  };
  Footprint best = halved_until(ensemble, std::move(sample),
                                {spread_indices, &Footprint::cost, 0.85}, is_enough);
  const bool is_affordable = best.cost <= budget.most && best.held <= most_held;
  return is_affordable ? std::optional(std::move(best)) : std::nullopt;
}

std::vector<Box> slabs_of(const Ensemble& ensemble) {
  const Shape& shape = ensemble.shape();
  const Shape extents =
      extents_of(halved_until(ensemble, ensemble.footprint(whole_box(shape)),
                              {last_indices, &Footprint::exact_cost, 0.65},
                              [](const Footprint& tried) { return tried.exact_cost <= slab_cost; })
                     .sample);
  Shape counts(shape.size());
  std::ranges::transform(shape, extents, counts.begin(),
                         [](auto whole, auto part) { return (whole + part - 1) / part; });
  std::vector<Box> slabs(element_count(counts));
  for (std::int64_t slab = 0; slab < std::ssize(slabs); ++slab) {
    const Shape index = unravel(slab, counts);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t start = index[axis] * extents[axis];
      const std::int64_t end = std::min(start + extents[axis], shape[axis]);
      slabs[slab].push_back(last_indices(end, end - start));
    }
  }
  return slabs;
}

}  // namespace numoracle::noise
