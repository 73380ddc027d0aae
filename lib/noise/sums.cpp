#include "noise/sums.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "noise/cloud.hpp"
#include "noise/constants.hpp"
#include "support/vectorised.hpp"

namespace numoracle::noise {
namespace {

constexpr std::size_t most_lanes = 256;

struct Totals {
  double sum = 0;
  double sizes = 0;
  double squares = 0;
  double count = 0;  // Zeros are not counted.
};

NUMORACLE_VECTORISED
Totals totals_of(const double* terms, std::size_t size) {
  double sum = 0;
  double sizes = 0;
  double squares = 0;
  double count = 0;
#pragma omp simd reduction(+ : sum, sizes, squares, count)
  for (std::size_t i = 0; i < size; ++i) {
    sum += terms[i];
    sizes += std::abs(terms[i]);
    squares += terms[i] * terms[i];
    count += terms[i] != 0 ? 1.0 : 0.0;
  }
  return {sum, sizes, squares, count};
}

// Gives the mean square of the partial sums in the worst of these orders: one chain forwards, one
// backwards, and 2, 4, 8, ... strided lanes. Lanes matter where signs alternate with their period.
NUMORACLE_VECTORISED
double worst_mean_square(const double* terms, std::size_t size, double total) {
  const std::size_t width = std::clamp<std::size_t>(std::bit_floor(size / 4), 1, most_lanes);
  const std::size_t stretch = width * std::max<std::size_t>(size / width / 64, 1);
  std::array<double, most_lanes> lanes;
  std::array<double, most_lanes> folded;
  std::array<double, std::bit_width(most_lanes) + 1> squares{};
  std::fill_n(lanes.begin(), width, 0.0);
  double looks = 0;
  for (std::size_t first = 0; first + stretch <= size; first += stretch, ++looks) {
    for (std::size_t row = first; row < first + stretch; row += width) {
      for (std::size_t lane = 0; lane < width; ++lane) {
        lanes[lane] += terms[row + lane];
      }
    }
    std::copy_n(lanes.begin(), width, folded.begin());
    for (std::size_t count = width / 2; count > 0; count /= 2) {
      double sum = 0;
#pragma omp simd reduction(+ : sum)
      for (std::size_t lane = 0; lane < count; ++lane) {
        sum += folded[lane] * folded[lane] + folded[lane + count] * folded[lane + count];
        folded[lane] += folded[lane + count];
      }
      squares[std::bit_width(count) + 1] += sum / static_cast<double>(2 * count);
    }
    squares[0] += folded[0] * folded[0];
    squares[1] += (total - folded[0]) * (total - folded[0]);
  }
  return *std::ranges::max_element(squares) / looks;
}

// These are the sums of what the terms lose, and of its squares, when they are put on a grid.
struct Residues {
  double sum = 0;
  double squares = 0;

  // Chance alone makes the sum about as large as the root of the squares.
  double beyond_chance() const { return std::max(std::abs(sum) - 3 * std::sqrt(squares), 0.0); }
};

NUMORACLE_VECTORISED
Residues residues_of(const double* terms, std::size_t size, double step, bool truncates) {
  const double inverse = 1 / step;
  double sum = 0;
  double squares = 0;
#pragma omp simd reduction(+ : sum, squares)
  for (std::size_t i = 0; i < size; ++i) {
    const double steps = terms[i] * inverse;
    const double lost = steps - (truncates ? std::trunc(steps) : std::rint(steps));
    sum += lost;
    squares += lost * lost;
  }
  return {sum * step, squares * step * step};
}

double power_of_two_below(double positive) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(positive) >> 52 << 52);
}

// Each instruction truncates its products, and then its result. The result keeps the sign of the
// accumulator for long stretches, so those losses add up in a line and not as a random walk.
void add_truncation(SumError& error, std::span<const double> terms, const Totals& totals,
                    const oracle::TensorCore& core, double aligned) {
  const double step = std::ldexp(power_of_two_below(aligned), -core.fraction_bits);
  const Residues lost = residues_of(terms.data(), terms.size(), step, true);
  const double instructions =
      std::min(std::ceil(static_cast<double>(terms.size()) / core.block), totals.count);
  const double loss = instructions * std::ldexp(rounding_share, -core.result_bits);
  const double wander = loss * error.partial * bias_share;
  error.bias += lost.beyond_chance() + loss * std::abs(totals.sum) / 2;
  error.noise = std::sqrt(error.noise * error.noise + lost.squares / 2 + wander * wander);
}

}  // namespace

SumError sum_error(std::span<const double> terms, const Adder& adder, double aligned) {
  const Totals totals = totals_of(terms.data(), terms.size());
  SumError error{totals.sum, totals.sizes};
  if (!(totals.sizes <= std::min(adder.accumulator.max, adder.working.max))) {
    error.noise = unknown;
    return error;
  }
  if (totals.squares == 0) {
    error.bias = totals.sizes;
    return error;
  }
  // In a shuffled chain, a partial sum is a share of the total plus a random walk.
  const double shuffled = (totals.sum * totals.sum + totals.squares) / 3;
  error.partial =
      std::sqrt(std::max(shuffled, worst_mean_square(terms.data(), terms.size(), totals.sum)));
  const double top = std::max(std::abs(totals.sum), error.partial);

  // Besides each addition, each term and the total may round once to the narrower format.
  const double unit = adder.accumulator.unit;
  const double coarser = std::max(unit, adder.working.unit);
  error.noise =
      rounding_share * std::sqrt(unit * unit * totals.count * error.partial * error.partial +
                                 coarser * coarser * (totals.squares + totals.sum * totals.sum));

  // An addition puts its term on the accumulator's grid. Terms that repeat, or that are too small
  // to register, then all err in one direction.
  const double step =
      std::ldexp(power_of_two_below(top), 1 - info(adder.accumulator.format).precision);
  for (const double grid : {step, step / 2}) {
    const double drift = residues_of(terms.data(), terms.size(), grid, false).beyond_chance();
    error.bias = std::max(error.bias, drift * error.partial / top);
  }
  const double underflow =
      adder.working.floor + adder.accumulator.floor + 2 * smallest_normal(Format::f32);
  error.bias += coarser * std::abs(totals.sum) + totals.count * underflow;
  if (adder.core) {
    add_truncation(error, terms, totals, *adder.core, std::max(top, aligned));
  }
  return error;
}

double running_mean_error(std::span<const double> values, double mean, const Adder& adder) {
  const auto& arithmetic =
      adder.working.unit > adder.accumulator.unit ? adder.working : adder.accumulator;
  // The first lane of three and of eight stands for kernels that have several.
  struct Chain {
    std::size_t stride;
    bool is_backwards;
  };
  double worst = 0;
  for (const Chain chain : {Chain{1, false}, Chain{1, true}, Chain{3, false}, Chain{8, true}}) {
    double running = 0;
    double sum = 0;
    double count = 0;
    for (std::size_t i = 0; i < values.size(); i += chain.stride) {
      const double value = values[chain.is_backwards ? values.size() - 1 - i : i];
      running = arithmetic.nearest(running + (value - running) * (1 / ++count));
      sum += value - mean;
    }
    worst = std::max(worst, std::abs(running - mean - sum / count));
  }
  return worst;
}

}  // namespace numoracle::noise
