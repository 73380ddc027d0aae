#include "noise/noise.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "calculus/casts.hpp"
#include "evaluate/evaluate.hpp"
#include "noise/constants.hpp"
#include "noise/ensemble.hpp"
#include "oracle/evaluation.hpp"

namespace numoracle::noise {
namespace {

// These are budgets for one output, in the units of Footprint::cost.
constexpr double usual_budget = 2.5e7;
constexpr double contraction_budget = 2e8;
constexpr double large_budget = 6e8;

// With no sum and fewer roundings than this, the worst case is within the test's margin.
constexpr int fewest_roundings = 64;

constexpr std::size_t gain_groups = 4096;

// Gives the multiple of its spread that any of `count` errors exceeds with false_alarm_chance. A
// spread is estimated from the members, so the ratio has the tail of Student's t.
double limit_in_spreads(double count) {
  const double tail = 0.25 * count / false_alarm_chance;
  return std::sqrt(member_count * (std::pow(tail, 2.0 / member_count) - 1));
}

// Says what an output depends on.
struct Ancestry {
  int roundings = 0;
  bool accumulates = false;
  bool contracts = false;

  Ancestry(const ir::Program& program, ir::NodeId output) {
    std::vector<bool> is_needed(output + 1);
    is_needed[output] = true;
    for (ir::NodeId id = output; id >= 0; --id) {
      const ir::Node& node = program.nodes[id];
      if (is_needed[id]) {
        std::ranges::for_each(node.operands, [&](ir::NodeId i) { is_needed[i] = true; });
        roundings += node.rounds() ? 1 : 0;
        accumulates = accumulates || (node.rounds() && node.traits().accumulates);
        contracts = contracts || node.traits().category == ir::OpClass::contraction;
      }
    }
  }
};

// Where regions say least, the whole output is judged if that takes under a second or so. A sample
// of a larger output costs a fraction of what its regions do.
double budget_for(double whole, const Ancestry& ancestry, const oracle::Power& regions) {
  const bool regions_fail = regions.uncertified > 0 || !regions.weaknesses.empty();
  if ((regions_fail || ancestry.contracts) && whole <= large_budget) {
    return large_budget;
  }
  return ancestry.contracts ? std::clamp(whole / 50, contraction_budget, large_budget)
                            : usual_budget;
}

std::vector<Liberties> liberties_of(const ir::Program& program, const oracle::Profile& profile) {
  std::vector<Liberties> all(program.nodes.size());
  const oracle::Options options{.profile = std::make_shared<oracle::Profile>(profile),
                                .shared_errors = false};
  for (const oracle::Step& step : oracle::lower(program, options).steps) {
    Liberties& liberties = all[step.node];
    liberties.is_running = liberties.is_running || step.is_running;
    liberties.late_divisor = std::max(liberties.late_divisor, step.late_divisor);
    if (step.unit_format != Format::f64) {
      liberties.unit_format = step.unit_format;
    }
  }
  return all;
}

}  // namespace

// This is what the members showed of a sample. All else about them is dropped.
struct OutputTest::Expectation {
  ir::Program program;
  int output = 0;
  Conversion store;
  Picks picks;
  Array exact;
  Array spread;  // It is `unknown` where the test abstains.
  double peak_limit = 0;
  double gain_limit = 0;

  Array stored(const Tensors& outputs) const {
    const ir::Port& port = program.outputs[output];
    return picks.from(evaluate::unpacked(program, port, outputs.at(port.name)));
  }

  Array scaled(double factor) const {
    const RoundingGrid grid = grid_of(store);
    return tabulated(exact.shape(), [&](auto i) { return grid(exact.data()[i] * factor); });
  }

  // Finds the spreads and the limits, and returns the number of elements that can be judged.
  std::int64_t learn(const Cloud& cloud) {
    exact = cloud.exact;
    spread = cloud.spread();
    std::int64_t judged = 0;
    double floor = 0;
    for (std::int64_t i = 0; i < exact.size(); ++i) {
      const double size = std::abs(exact.data()[i]);
      double& deviation = spread.data()[i];
      deviation +=
          rounding_share * unit_roundoff(Format::f32) * size + smallest_normal(Format::f32);
      if (!std::isfinite(deviation)) {
        deviation = unknown;
        continue;
      }
      ++judged;
      floor += unit_roundoff(Format::f32) * (size / deviation) * (size / deviation);
    }
    double squares = 0;
    for (const Array& member : cloud.members) {
      double gain = 0;
      for (std::int64_t i = 0; i < exact.size(); ++i) {
        const double deviation = spread.data()[i];
        const double term =
            (member.data()[i] - exact.data()[i]) / deviation * (exact.data()[i] / deviation);
        gain += std::isnan(deviation) ? 0 : term;
      }
      squares += gain * gain;
    }
    peak_limit = std::max(limit_in_spreads(static_cast<double>(judged)), least_peak_limit);
    gain_limit = limit_in_spreads(1) * (std::sqrt(squares / member_count) + floor);
    return judged;
  }

  // An element's excess is the least error before the store that explains its stored value.
  NoiseScore score(const Array& values) const {
    const calculus::PreimageRule preimage{grid_of(store)};
    const int precision = info(store.format).precision;
    // Equal values err alike, so together they count as one term of the gain.
    std::vector<double> groups(std::min<std::size_t>(gain_groups, 4 * values.size()));
    NoiseScore result{.is_complete = true};
    std::int64_t worst = 0;
    for (std::int64_t i = 0; i < values.size(); ++i) {
      const double x = exact.data()[i];
      const double deviation = spread.data()[i];
      // Whether a kernel may overflow is for the regions to say.
      if (std::isnan(deviation) || !std::isfinite(values.data()[i])) {
        result.is_complete = false;
        continue;
      }
      const calculus::Interval sources = preimage(values.data()[i]);
      const double excess = (std::clamp(x, sources.lo, sources.hi) - x) / deviation;
      if (std::abs(excess) > result.peak) {
        result.peak = std::abs(excess);
        worst = i;
      }
      if (excess != 0) {
        groups[key_of(std::abs(x), precision) % groups.size()] += excess * (x / deviation);
      }
    }
    const double gain = std::accumulate(groups.begin(), groups.end(), 0.0);
    const double own =
        std::sqrt(std::inner_product(groups.begin(), groups.end(), groups.begin(), 0.0));
    result.peak /= peak_limit;
    result.gain = std::abs(gain) / std::max({gain_limit, gain_deviations * own, 1.0});
    result.leans_inward = gain < 0;
    const double limit = peak_limit * spread.data()[worst];
    result.worst = {program.outputs[output].name,
                    unravel(picks.position_of(worst), oracle::judged_shape(program, output)),
                    values.data()[worst], exact.data()[worst] - limit, exact.data()[worst] + limit};
    return result;
  }
};

OutputTest::OutputTest(const ir::Program& program, int output, const Tensors& inputs,
                       const oracle::Profile& profile, const oracle::Power& regions) {
  const ir::NodeId store = program.outputs[output].node;
  const ir::Node& node = program.nodes[store];
  const Ancestry ancestry(program, store);
  coverage_.elements = element_count(node.shape);
  if (regions.single_valued == regions.elements) {
    coverage_.abstention = "every region holds one value";
    return;
  }
  if (!ancestry.accumulates && ancestry.roundings < fewest_roundings) {
    coverage_.abstention = "with no sum, the regions are as sharp";
    return;
  }
  const std::optional<Footprint> footprint =
      choose_footprint(program, store, budget_for(whole_cost(program, store), ancestry, regions));
  if (!footprint) {
    coverage_.abstention = "even one element depends on too many values, or on none";
    return;
  }
  auto expectation = std::make_shared<Expectation>(
      Expectation{program, output, node.conversion(), picks_of(footprint->sample, node.shape)});
  coverage_.sampled = element_count(extents_of(footprint->sample));
  if (node.conversion().format != Format::boolean) {
    const Ensemble ensemble(program, inputs, profile, liberties_of(program, profile));
    coverage_.judged = expectation->learn(ensemble.before_store(store, *footprint));
  }
  if (coverage_.judged == 0) {
    coverage_.abstention =
        "it depends on f64 arithmetic, a choice that rounding may tip, or a "
        "value that may be out of range";
    return;
  }
  expectation_ = std::move(expectation);
}

NoiseScore OutputTest::score(const Tensors& outputs) const {
  if (!expectation_) {
    return {};
  }
  NoiseScore result = expectation_->score(expectation_->stored(outputs));
  result.is_complete = result.is_complete && coverage_.sampled == coverage_.elements;
  return result;
}

bool OutputTest::rejects_zeros() const {
  return expectation_ && expectation_->score(expectation_->scaled(0)).factor() > 1;
}

// This bisects the exponent, which finds the resolution to within a fifth of itself.
double OutputTest::resolution(double known) const {
  const auto rejects = [this](double exponent) {
    return std::ranges::all_of(std::array{1.0, -1.0}, [&](double sign) {
      return expectation_->score(expectation_->scaled(1 + sign * std::exp2(exponent))).factor() > 1;
    });
  };
  double passing = -32;
  double failing = std::min(std::log2(known), 0.0);
  if (!expectation_ || !rejects(failing)) {
    return known;
  }
  while (failing - passing > 0.25) {
    const double middle = (failing + passing) / 2;
    (rejects(middle) ? failing : passing) = middle;
  }
  return std::exp2(failing);
}

std::pair<std::vector<double>, std::vector<double>> OutputTest::sample(
    const Tensors& outputs) const {
  if (!expectation_) {
    return {};
  }
  const auto listed = [](const Array& x) { return std::vector(x.data(), x.data() + x.size()); };
  return {listed(expectation_->stored(outputs)), listed(expectation_->scaled(1))};
}

}  // namespace numoracle::noise
