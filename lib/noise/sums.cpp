#include "noise/sums.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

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
  double beyond_chance() const {
    return sum * sum > 9 * squares ? std::abs(sum) - 3 * std::sqrt(squares) : 0;
  }
};

constexpr std::size_t residue_lanes = 8;

NUMORACLE_VECTORISED
void add_residues(const double* terms, std::size_t size, double step, bool truncates,
                  std::array<Residues, residue_lanes>& lanes) {
  const double inverse = 1 / step;
  std::array<double, residue_lanes> sums{};
  std::array<double, residue_lanes> squares{};
  const auto add = [&](std::size_t lane, double term) {
    const double steps = term * inverse;
    const double lost = steps - (truncates ? std::trunc(steps) : std::rint(steps));
    sums[lane] += lost;
    squares[lane] += lost * lost;
  };
  const std::size_t whole = size - size % residue_lanes;
  for (std::size_t first = 0; first < whole; first += residue_lanes) {
#pragma omp simd
    for (std::size_t lane = 0; lane < residue_lanes; ++lane) {
      add(lane, terms[first + lane]);
    }
  }
  for (std::size_t lane = 0; lane < residue_lanes; ++lane) {
    add(lane, whole + lane < size ? terms[whole + lane] : 0);
    lanes[lane] = {sums[lane] * step, squares[lane] * step * step};
  }
}

struct Drift {
  double bias = 0;
  double squares = 0;
};

// Parts of a sum may lose in opposite directions, and a kernel need not put them on the same grid.
// So each lane of each stretch is also counted alone, lest their losses cancel here and not there.
// A tensor core, which truncates, takes consecutive terms together.
Drift drift_of(std::span<const double> terms, double step, bool truncates) {
  const std::size_t stretches = std::clamp<std::size_t>(terms.size() / 256, 1, 8);
  Residues whole;
  double apart = 0;
  for (std::size_t stretch = 0; stretch < stretches; ++stretch) {
    const std::size_t first = stretch * terms.size() / stretches;
    const std::size_t last = (stretch + 1) * terms.size() / stretches;
    std::array<Residues, residue_lanes> lanes;
    add_residues(&terms[first], last - first, step, truncates, lanes);
    Residues together;
    double in_lanes = 0;
    for (const Residues& lane : lanes) {
      together = {together.sum + lane.sum, together.squares + lane.squares};
      in_lanes += lane.beyond_chance();
    }
    whole = {whole.sum + together.sum, whole.squares + together.squares};
    apart += truncates ? together.beyond_chance() : in_lanes;
  }
  return {std::max(whole.beyond_chance(), apart), whole.squares};
}

constexpr std::size_t chain_count = 8;
constexpr std::size_t grid_count = 3;

// These are one sum on each grid, and then the same sum in f64.
using ChainSums = std::array<double, grid_count + 1>;

NUMORACLE_VECTORISED
std::array<ChainSums, chain_count> added_in_turn(const double* terms, std::size_t length,
                                                 ChainSums starts) {
  std::array<ChainSums, chain_count> sums;
  sums.fill(starts);
  for (std::size_t i = 0; i < length; ++i) {
#pragma GCC unroll 8
    for (std::size_t chain = 0; chain < chain_count; ++chain) {
      const double term = terms[chain * length + i];
#pragma omp simd
      for (std::size_t grid = 0; grid <= grid_count; ++grid) {
        sums[chain][grid] += term;
      }
    }
  }
  return sums;
}

// An addition puts its term on the accumulator's grid, which is finer early on, and in lanes. Terms
// that repeat, or that are too small to register, then all err in one direction. So may ties, which
// go by the accumulator's last bit, if the terms rise evenly. Only real additions show that.
// At most `share` of the additions are made on the coarsest grid, whose spacing is `step`.
double rounding_drift(std::span<const double> terms, double step, double share,
                      bool has_spare_bits) {
  // An f64 of this size has `step` as its last place, so adding to it rounds as a kernel does.
  const double carrier = 0x1.8p52 * step;
  const ChainSums starts{carrier, carrier / 2, carrier / 4, 0};
  const auto chains =
      added_in_turn(terms.data(), has_spare_bits ? terms.size() / chain_count : 0, starts);
  double worst = 0;
  for (std::size_t grid = 0; grid < grid_count; ++grid, step /= 2) {
    const Drift drift = drift_of(terms, step, false);
    double in_turn = 0;
    for (const ChainSums& sums : chains) {
      const double lost = sums[grid] - starts[grid] - sums.back();
      in_turn += Residues{lost, drift.squares / chain_count}.beyond_chance();
    }
    worst = std::max(worst, (grid == 0 ? share : 1) * std::max(drift.bias, in_turn));
  }
  return worst;
}

double power_of_two_below(double positive) {
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(positive) >> 52 << 52);
}

// Each instruction truncates its products, and then its result. The result keeps the sign of the
// accumulator for long stretches, so those losses add up in a line and not as a random walk.
void add_truncation(SumError& error, std::span<const double> terms, const Totals& totals,
                    const oracle::TensorCore& core, double aligned) {
  const double step = std::ldexp(power_of_two_below(aligned), -core.fraction_bits);
  const Drift lost = drift_of(terms, step, true);
  const double instructions =
      std::min(std::ceil(static_cast<double>(terms.size()) / core.block), totals.count);
  const double loss = instructions * std::ldexp(rounding_share, -core.result_bits);
  const double wander = loss * error.partial * bias_share;
  error.bias += lost.bias + loss * std::abs(totals.sum) / 2;
  error.noise = std::sqrt(error.noise * error.noise + lost.squares / 2 + wander * wander);
}

}  // namespace

SumError sum_error(std::span<const double> terms, const Adder& adder, double aligned) {
  const Totals totals = totals_of(terms.data(), terms.size());
  SumError error{totals.sum, totals.sizes, totals.squares};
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
  // Partial sums that rise or fall steadily reach √3 times their root mean square.
  const double top = std::max(std::abs(totals.sum), std::numbers::sqrt3 * error.partial);

  // Besides each addition, each term and the total may round once to the narrower format.
  const double unit = adder.accumulator.unit;
  const double coarser = std::max(unit, adder.working.unit);
  error.noise =
      rounding_share * std::sqrt(unit * unit * totals.count * error.partial * error.partial +
                                 coarser * coarser * (totals.squares + totals.sum * totals.sum));

  const double octave = power_of_two_below(top);
  const double step = std::ldexp(octave, 1 - info(adder.accumulator.format).precision);
  // By Markov's inequality, no more than this share of the partial sums reach the top octave.
  const double share = std::min(error.partial * error.partial / (octave * octave), 1.0);
  error.bias = rounding_drift(terms, step, share, adder.accumulator.spare_bits > 0);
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
