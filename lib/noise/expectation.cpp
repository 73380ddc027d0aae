#include "noise/expectation.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "calculus/casts.hpp"
#include "evaluate/operations.hpp"
#include "noise/constants.hpp"
#include "support/vectorised.hpp"

namespace numoracle::noise {
namespace {

constexpr std::int64_t gain_groups = 4096;

// The gain of fewer elements could never stand out from the root of its own squares.
constexpr std::int64_t shortest_row = 64;

// Gives the multiple of its spread that any of `count` errors exceeds with false_alarm_chance. A
// spread is estimated from the members, so the ratio has the tail of Student's t.
double limit_in_spreads(double count) {
  const double tail = 0.25 * count / false_alarm_chance;
  return std::sqrt(member_count * (std::pow(tail, 2.0 / member_count) - 1));
}

// An element with no weight adds nothing, whatever its error.
NUMORACLE_VECTORISED
double weighted_errors(const double* values, const double* exact, const double* weights,
                       std::int64_t count) {
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::int64_t i = 0; i < count; ++i) {
    sum += weights[i] != 0 ? (values[i] - exact[i]) * weights[i] : 0;
  }
  return sum;
}

NUMORACLE_VECTORISED
void excesses_of(calculus::PreimageRule preimage, const double* __restrict exact,
                 double* __restrict values, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const calculus::Interval sources = preimage(values[i]);
    const double raised = exact[i] < sources.lo ? sources.lo : exact[i];
    const double nearest = raised > sources.hi ? sources.hi : raised;
    values[i] = std::abs(values[i]) < calculus::infinity ? nearest - exact[i] : unknown;
  }
}

}  // namespace

void find_excesses(Conversion store, const double* exact, std::span<double> stored) {
  excesses_of({grid_of(store)}, exact, stored.data(), stored.size());
}

Expectation::Expectation(const Cloud& cloud, Conversion store, double chances)
    : store_(store), exact_(cloud.exact) {
  const double* exact = exact_.data();
  const Array measured = cloud.spread();
  const double unit = unit_roundoff(Format::f32);
  const double floor = smallest_normal(Format::f32);
  double squares = 0;
  spread_ = tabulated(exact_.shape(), [&](auto i) {
    const double spread = measured.data()[i] + rounding_share * unit * std::abs(exact[i]) + floor;
    const bool is_known = std::isfinite(spread);
    judged_ += is_known ? 1 : 0;
    squares += is_known ? exact[i] * exact[i] : 0;
    return is_known ? spread : unknown;
  });
  weights_ = tabulated(exact_.shape(), [&](auto i) {
    const double spread = spread_.data()[i];
    return std::isnan(spread) ? 0 : exact[i] / spread / spread;
  });
  const auto count = static_cast<double>(std::max<std::int64_t>(judged_, 1));
  peak_limit_ = std::max(limit_in_spreads(count * chances), least_peak_limit);
  const double typical = std::sqrt(squares / count);
  for (std::int64_t i = 0; i < exact_.size(); ++i) {
    is_sharp_ = is_sharp_ && limit_at(i) <= std::max(std::abs(exact[i]), typical);
  }
  find_gain_limits(cloud, chances);
}

void Expectation::find_gain_limits(const Cloud& cloud, double chances) {
  const std::int64_t size = exact_.size();
  const std::int64_t last_extent = exact_.shape().empty() ? 1 : exact_.shape().back();
  const std::int64_t length = last_extent >= shortest_row ? last_extent : size;
  const std::int64_t rows = size / length;
  const auto limit_of = [](const std::array<double, member_count>& gains, double floor) {
    const double squares = std::inner_product(gains.begin(), gains.end(), gains.begin(), 0.0);
    return std::sqrt(squares / member_count) + floor;
  };
  const double row_limit =
      std::max(limit_in_spreads(static_cast<double>(rows) * chances), least_peak_limit);
  std::array<double, member_count> all_gains{};
  double all_floor = 0;
  spans_ = {{0, size}};
  for (std::int64_t first = 0; first < size; first += length) {
    const double* exact = exact_.data() + first;
    const double* weights = weights_.data() + first;
    std::array<double, member_count> gains{};
    for (int member = 0; member < member_count; ++member) {
      gains[member] = weighted_errors(cloud.member(member).data() + first, exact, weights, length);
      all_gains[member] += gains[member];
    }
    // No kernel is held to less than one rounding in f32.
    double floor = 0;
    for (std::int64_t i = 0; i < length; ++i) {
      floor += weights[i] != 0 ? weights[i] * exact[i] : 0;
    }
    floor *= unit_roundoff(Format::f32);
    all_floor += floor;
    if (rows > 1) {
      spans_.push_back({first, first + length, row_limit * limit_of(gains, floor)});
    }
  }
  spans_[0].gain_limit = limit_in_spreads(chances) * limit_of(all_gains, all_floor);
}

// Gives the gain that the same errors could reach by chance, if their signs were random. Equal
// values err alike, so together they count as one term.
double Expectation::chance_gain(const Array& excesses, const Span& span) const {
  const int precision = info(store_.format).precision;
  const auto count =
      static_cast<std::uint64_t>(std::min(gain_groups, 4 * (span.last - span.first)));
  std::vector<double> groups(std::bit_ceil(count));
  for (std::int64_t i = span.first; i < span.last; ++i) {
    if (excesses.data()[i] != 0) {
      groups[key_of(std::abs(exact_.data()[i]), precision) & (groups.size() - 1)] +=
          excesses.data()[i] * weights_.data()[i];
    }
  }
  return gain_deviations *
         std::sqrt(std::inner_product(groups.begin(), groups.end(), groups.begin(), 0.0));
}

SampleScore Expectation::score(const Array& stored, const Array& centres, double least) const {
  const Array excesses = tabulated(stored.shape(), [&](auto i) { return stored.data()[i]; });
  find_excesses(store_, centres.data(), excesses.part(0, excesses.size()));
  SampleScore result{.is_sharp = is_sharp_};
  for (std::int64_t i = 0; i < excesses.size(); ++i) {
    // Whether a kernel may overflow is for the regions to say.
    if (std::isnan(excesses.data()[i] + spread_.data()[i])) {
      result.is_sharp = false;
      excesses.data()[i] = 0;
    }
  }
  const auto worst_in = [&](const Span& span) {
    std::pair<double, std::int64_t> worst{0, span.first};
    for (std::int64_t i = span.first; i < span.last; ++i) {
      if (std::abs(excesses.data()[i]) > worst.first * spread_.data()[i]) {
        worst = {std::abs(excesses.data()[i]) / spread_.data()[i], i};
      }
    }
    return worst;
  };
  std::tie(result.peak, result.worst) = worst_in(spans_[0]);
  result.peak /= peak_limit_;
  for (const Span& span : spans_) {
    const double gain =
        std::transform_reduce(excesses.data() + span.first, excesses.data() + span.last,
                              weights_.data() + span.first, 0.0);
    const double limit = std::max(span.gain_limit, 1.0);
    if (std::abs(gain) <= std::max(result.gain, least) * limit) {
      continue;
    }
    const double share = std::abs(gain) / std::max(limit, chance_gain(excesses, span));
    // Where the whole sample leans too far, naming one row would mislead.
    const bool is_row = &span != spans_.data();
    if (share > result.gain && (!is_row || result.is_of_one_row || result.gain <= 1)) {
      result.gain = share;
      result.leans_inward = gain < 0;
      result.is_of_one_row = is_row;
      result.worst = is_row && share > result.peak ? worst_in(span).second : result.worst;
    }
  }
  return result;
}

// A kernel that rounds each rescaled total by itself drifts up to a third more, or less.
SampleScore Expectation::score_after_drift(const Array& stored, const Array& drifted) const {
  const Array centres = tabulated(exact_.shape(), [&](auto i) {
    const double centre = drifted.data()[i];
    const double leeway = finite_size(centre - exact_.data()[i]) / 3;
    return std::max(centre - leeway, std::min(centre + leeway, stored.data()[i]));
  });
  return score(stored, centres, 0);
}

bool Expectation::rejects_scaled(double factor) const {
  return score(scaled(factor), exact_, 1).factor() > 1;
}

Array Expectation::scaled(double factor) const {
  return evaluate::rounded(
      tabulated(exact_.shape(), [&](auto i) { return exact_.data()[i] * factor; }), store_);
}

}  // namespace numoracle::noise
