#include "noise/cloud.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "noise/constants.hpp"
#include "support/vectorised.hpp"

namespace numoracle::noise {
namespace {

constexpr std::int64_t stretch_length = 256;

using Column = std::array<double, stretch_length>;
using Keys = std::array<std::uint32_t, stretch_length>;
using Draws = std::array<std::array<float, stretch_length>, member_count>;

constexpr std::uint32_t scrambled(std::uint32_t bits) {
  bits = (bits ^ bits >> 16) * 0x7feb352dU;
  bits = (bits ^ bits >> 15) * 0x846ca68bU;
  return bits ^ bits >> 16;
}

// Gives each key one draw for each member. Their root mean square is exactly `size`, which makes a
// spread less a matter of chance.
NUMORACLE_VECTORISED
void draw(const Keys& keys, std::int64_t count, float size, Draws& draws) {
  std::array<float, stretch_length> scales;
  std::fill_n(scales.begin(), count, 0.0F);
  for (std::uint32_t member = 0; member < member_count; ++member) {
    for (std::int64_t i = 0; i < count; ++i) {
      const std::uint32_t bits = scrambled(keys[i] + member * 0x9e3779b9U);
      const float value =
          static_cast<float>(static_cast<int>((bits & 0xffff) + (bits >> 16))) - 65535.5F;
      draws[member][i] = value;
      scales[i] += value * value;
    }
  }
  for (std::int64_t i = 0; i < count; ++i) {
    scales[i] = size * std::sqrt(member_count / scales[i]);
  }
  for (auto& member : draws) {
    for (std::int64_t i = 0; i < count; ++i) {
      member[i] *= scales[i];
    }
  }
}

NUMORACLE_VECTORISED
void add_drawn(double* values, const double* sizes, const float* draws, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    values[i] += sizes[i] * draws[i];
  }
}

NUMORACLE_VECTORISED
void add_scaled(double* values, const double* sizes, double factor, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    values[i] += sizes[i] * factor;
  }
}

NUMORACLE_VECTORISED
void add_squares(double* totals, const double* values, const double* exact, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    const double error = values[i] == exact[i] ? 0 : values[i] - exact[i];
    totals[i] += error * error;
  }
}

using BiasDraws = std::array<double, member_count>;

// Like operations tend to lean the same way, as the steps of a loop do, but they need not.
BiasDraws bias_draws(std::uint32_t kind, std::uint32_t seed) {
  Keys keys;
  keys[0] = scrambled(~kind);
  keys[1] = scrambled(seed);
  Draws draws;
  draw(keys, 2, 1, draws);
  BiasDraws factors{};
  double squares = 0;
  for (int member = 0; member < member_count; ++member) {
    factors[member] = draws[member][0] + draws[member][1];
    squares += factors[member] * factors[member];
  }
  for (double& factor : factors) {
    factor *= bias_share * std::sqrt(member_count / squares);
  }
  return factors;
}

bool is_all_zero(const double* values, std::int64_t count) {
  return std::all_of(values, values + count, [](double x) { return x == 0; });
}

// This is a disturbance that has some effect, with its random choices.
struct ErrorSource {
  const Disturbance* errors;
  std::uint32_t seed;
  BiasDraws factors;
};

// A stretch is as many consecutive elements of a cloud as stay in the cache with all their members.
class Stretch {
 public:
  Stretch(const Cloud& cloud, std::int64_t first, std::int64_t count)
      : cloud_(cloud), first_(first), count_(count) {}

  void add(const std::vector<ErrorSource>& sources, std::uint32_t seed) {
    std::fill_n(own_squares_.begin(), count_, 0.0);
    for (const ErrorSource& source : sources) {
      if (!source.errors->tops_up) {
        add_shared_part(source, source.errors->sizes.data() + first_);
      }
    }
    add_own_parts(seed);
    measure();
    for (const ErrorSource& source : sources) {
      if (source.errors->tops_up) {
        top_up(source);
      }
    }
  }

 private:
  double* values_of(int member) const { return cloud_.members[member].data() + first_; }
  double* spread() const { return cloud_.measured.value().data() + first_; }

  template <typename KeyAt>
  void add_noise(const double* sizes, double share, std::uint32_t seed, KeyAt key_at) const {
    Keys keys;
    for (std::int64_t i = 0; i < count_; ++i) {
      keys[i] = scrambled(key_at(first_ + i) ^ seed);
    }
    Draws draws;
    draw(keys, count_, static_cast<float>(share), draws);
    for (int member = 0; member < member_count; ++member) {
      add_drawn(values_of(member), sizes, draws[member].data(), count_);
    }
  }

  // The parts that elements do not share are independent, so one draw later serves all sources.
  void add_shared_part(const ErrorSource& source, const double* sizes) {
    const Disturbance& errors = *source.errors;
    if (is_all_zero(sizes, count_)) {
      return;
    }
    if (errors.sharing == Disturbance::Sharing::as_a_bias) {
      for (int member = 0; member < member_count; ++member) {
        add_scaled(values_of(member), sizes, source.factors[member], count_);
      }
      return;
    }
    const bool by_value = errors.sharing == Disturbance::Sharing::by_value;
    const double own = by_value ? own_share * own_share : 1;
    for (std::int64_t i = 0; i < count_; ++i) {
      own_squares_[i] += own * sizes[i] * sizes[i];
    }
    if (by_value) {
      add_noise(sizes, std::sqrt(1 - own), source.seed,
                [&](auto i) { return ~key_of(errors.keys.data()[i], errors.key_bits); });
    }
  }

  void add_own_parts(std::uint32_t seed) {
    if (is_all_zero(own_squares_.data(), count_)) {
      return;
    }
    Column sizes;
    for (std::int64_t i = 0; i < count_; ++i) {
      sizes[i] = std::sqrt(std::exchange(own_squares_[i], 0));
    }
    add_noise(sizes.data(), 1, seed,
              [](auto i) { return scrambled(static_cast<std::uint32_t>(i)); });
  }

  void top_up(const ErrorSource& source) {
    const double* least = source.errors->sizes.data() + first_;
    const double* present = spread();
    Column lacking;
    for (std::int64_t i = 0; i < count_; ++i) {
      const bool is_near_enough = present[i] >= 0.9 * least[i] || std::isnan(present[i]);
      lacking[i] = is_near_enough ? 0 : std::sqrt(least[i] * least[i] - present[i] * present[i]);
    }
    if (!is_all_zero(lacking.data(), count_)) {
      add_shared_part(source, lacking.data());
      add_own_parts(~source.seed);
      measure();
    }
  }

  void measure() const {
    const double* exact = cloud_.exact.data() + first_;
    double* result = spread();
    std::fill_n(result, count_, 0.0);
    for (int member = 0; member < member_count; ++member) {
      add_squares(result, values_of(member), exact, count_);
    }
    for (std::int64_t i = 0; i < count_; ++i) {
      result[i] = std::sqrt(result[i] / member_count);
    }
  }

  const Cloud& cloud_;
  std::int64_t first_;
  std::int64_t count_;
  Column own_squares_;
};

}  // namespace

std::uint32_t key_of(double value, int precision) {
  const std::uint64_t bits = std::bit_cast<std::uint64_t>(value) >> (53 - std::max(precision, 1));
  return static_cast<std::uint32_t>(bits * 0x9e3779b97f4a7c15U >> 32);
}

Array Cloud::spread() const {
  if (!is_exact()) {
    return measured.value();
  }
  return tabulated(exact.shape(),
                   [&](auto i) { return std::isnan(exact.data()[i]) ? unknown : 0; });
}

Cloud Cloud::picked(const Picks& picks) const {
  const auto of = [&](const std::optional<Array>& values) {
    return values ? std::optional(picks.from(*values)) : std::nullopt;
  };
  Cloud result{picks.from(exact), {}, format, of(growth), of(eager), of(measured)};
  for (const Array& values : members) {
    result.members.push_back(picks.from(values));
  }
  return result;
}

Array filled(const Shape& shape, double value) {
  return tabulated(shape, [value](auto) { return value; });
}

Array broadcast_to(const Array& values, const Shape& shape) {
  if (values.size() == element_count(shape)) {
    return values.reshaped(shape);
  }
  const Array result(shape);
  evaluate::read_strided(values.data(), shape, evaluate::broadcast_strides(values.shape(), shape),
                         0, result.part(0, result.size()));
  return result;
}

Disturbance noise_of(Array sizes, Array keys, int key_bits) {
  return {std::move(sizes), Disturbance::Sharing::by_value, std::move(keys), key_bits};
}

Disturbance bias_of(Array sizes, std::uint32_t kind) {
  return {.sizes = std::move(sizes), .sharing = Disturbance::Sharing::as_a_bias, .kind = kind};
}

Disturbance at_least(Disturbance noise) {
  noise.tops_up = true;
  return noise;
}

void disturb(Cloud& cloud, const Disturbances& disturbances, std::uint32_t seed,
             Ownership ownership) {
  std::vector<ErrorSource> sources;
  for (std::uint32_t index = 0; index < disturbances.size(); ++index) {
    const Disturbance& errors = disturbances[index];
    if (!is_all_zero(errors.sizes.data(), errors.sizes.size())) {
      const std::uint32_t own_seed = scrambled(scrambled(seed) + index + 1);
      const bool leans = errors.sharing == Disturbance::Sharing::as_a_bias;
      sources.push_back(
          {&errors, own_seed, leans ? bias_draws(errors.kind, own_seed) : BiasDraws{}});
    }
  }
  if (sources.empty() && (cloud.is_exact() || cloud.measured)) {
    return;
  }
  Arrays originals;
  if (cloud.is_exact() || (ownership == Ownership::shared && !sources.empty())) {
    originals = cloud.is_exact() ? Arrays(member_count, cloud.exact) : std::move(cloud.members);
    cloud.members.resize(member_count);
    std::ranges::generate(cloud.members, [&] { return Array(cloud.exact.shape()); });
  }
  cloud.measured.emplace(cloud.exact.shape());
  evaluate::in_parts(cloud.exact.size(), 1, [&](std::int64_t first, std::int64_t last) {
    for (; first < last; first += stretch_length) {
      const std::int64_t count = std::min(stretch_length, last - first);
      for (std::size_t member = 0; member < originals.size(); ++member) {
        std::copy_n(originals[member].data() + first, count, cloud.members[member].data() + first);
      }
      Stretch(cloud, first, count).add(sources, scrambled(scrambled(seed)));
    }
  });
}

}  // namespace numoracle::noise
