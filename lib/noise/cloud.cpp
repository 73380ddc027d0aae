#include "noise/cloud.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "noise/constants.hpp"
#include "support/vectorised.hpp"

namespace numoracle::noise {
namespace {

constexpr std::int64_t batch = 256;

using Keys = std::array<std::uint32_t, batch>;
using Draws = std::array<std::array<float, batch>, member_count>;

constexpr std::uint32_t scrambled(std::uint32_t bits) {
  bits = (bits ^ bits >> 16) * 0x7feb352dU;
  bits = (bits ^ bits >> 15) * 0x846ca68bU;
  return bits ^ bits >> 16;
}

// Gives each key one draw for each member. Their root mean square is exactly `size`, which makes a
// spread less a matter of chance.
NUMORACLE_VECTORISED
void draw(const Keys& keys, std::int64_t count, float size, Draws& draws) {
  std::array<float, batch> scales;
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

// Like operations tend to lean the same way, as the steps of a loop do, but they need not.
std::array<double, member_count> bias_draws(std::uint32_t kind, std::uint32_t seed) {
  Draws draws;
  draw({scrambled(~kind), scrambled(seed)}, 2, 1, draws);
  std::array<double, member_count> factors{};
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

bool is_all_zero(const Array& values) {
  return std::ranges::all_of(values.part(0, values.size()), [](double x) { return x == 0; });
}

void apply(const Disturbance& source, std::uint32_t seed, const Arrays& members, std::int64_t first,
           std::int64_t count) {
  const double* sizes = source.sizes.data() + first;
  if (source.sharing == Disturbance::Sharing::as_a_bias) {
    const auto factors = bias_draws(source.kind, seed);
    for (int member = 0; member < member_count; ++member) {
      add_scaled(members[member].data() + first, sizes, factors[member], count);
    }
    return;
  }
  Keys keys;
  Draws draws;
  const auto add = [&](double share, auto key_at) {
    for (std::int64_t i = 0; i < count; ++i) {
      keys[i] = scrambled(key_at(first + i) ^ seed);
    }
    draw(keys, count, static_cast<float>(share), draws);
    for (int member = 0; member < member_count; ++member) {
      add_drawn(members[member].data() + first, sizes, draws[member].data(), count);
    }
  };
  const bool by_value = source.sharing == Disturbance::Sharing::by_value;
  add(by_value ? own_share : 1, [](auto i) { return scrambled(static_cast<std::uint32_t>(i)); });
  if (by_value) {
    const int precision = info(source.resolution).precision;
    add(std::sqrt(1 - own_share * own_share),
        [&](auto i) { return ~key_of(source.keys.data()[i], precision); });
  }
}

}  // namespace

std::uint32_t key_of(double value, int precision) {
  const std::uint64_t bits = std::bit_cast<std::uint64_t>(value) >> (53 - std::max(precision, 1));
  return static_cast<std::uint32_t>(bits * 0x9e3779b97f4a7c15U >> 32);
}

Array Cloud::spread() const {
  const Array result = tabulated(exact.shape(), [](std::int64_t) { return 0.0; });
  for (const Array& values : members) {
    add_squares(result.data(), values.data(), exact.data(), exact.size());
  }
  for (std::int64_t i = 0; i < result.size(); ++i) {
    double& spread = result.data()[i];
    spread = std::isnan(exact.data()[i]) ? unknown : std::sqrt(spread / member_count);
  }
  return result;
}

Cloud Cloud::picked(const Picks& picks) const {
  Cloud result{picks.from(exact), {}, format};
  for (const Array& values : members) {
    result.members.push_back(picks.from(values));
  }
  if (growth) {
    result.growth = picks.from(*growth);
  }
  return result;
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

Disturbance noise_of(Array sizes, Array keys, Format resolution) {
  return {std::move(sizes), Disturbance::Sharing::by_value, std::move(keys), resolution};
}

Disturbance bias_of(Array sizes, std::uint32_t kind) {
  return {.sizes = std::move(sizes), .sharing = Disturbance::Sharing::as_a_bias, .kind = kind};
}

void disturb(Cloud& cloud, const Disturbances& disturbances, std::uint32_t seed) {
  std::vector<std::uint32_t> active;
  for (std::uint32_t index = 0; index < disturbances.size(); ++index) {
    if (!is_all_zero(disturbances[index].sizes)) {
      active.push_back(index);
    }
  }
  if (active.empty()) {
    return;
  }
  // Other clouds may share the old arrays.
  Arrays members;
  for (int member = 0; member < member_count; ++member) {
    members.emplace_back(cloud.exact.shape());
  }
  for (std::int64_t first = 0; first < cloud.exact.size(); first += batch) {
    const std::int64_t count = std::min(batch, cloud.exact.size() - first);
    for (int member = 0; member < member_count; ++member) {
      std::copy_n(cloud.member(member).data() + first, count, members[member].data() + first);
    }
    for (const std::uint32_t index : active) {
      apply(disturbances[index], scrambled(scrambled(seed) + index), members, first, count);
    }
  }
  cloud.members = std::move(members);
}

}  // namespace numoracle::noise
