// A cloud is the exact value of a node, with the values that the members have in its place.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "noise/box.hpp"
#include "numeric/format.hpp"

namespace numoracle::noise {

// A member has this for an element about which the test has nothing sound to say. It spreads to
// whatever reads that element, and the test abstains there.
inline constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

struct Cloud {
  Array exact;
  Arrays members;               // There are none if every kernel has the exact value.
  Format format = Format::f64;  // A kernel holds the value in this format, or in a wider one.
  // For a product, this is the product of those of its factors that exceed 1 in magnitude.
  std::optional<Array> growth;
  // This is the value in a kernel that takes every optional rounding, if there has been one. Such
  // values lie on a coarse grid, so their later rounding errors need not look random.
  std::optional<Array> eager;
  std::optional<Array> measured;  // disturb() leaves the spread here.

  bool is_exact() const { return members.empty(); }
  const Array& member(int index) const { return is_exact() ? exact : members[index]; }
  const Array& eager_value() const { return eager ? *eager : exact; }

  // Gives the root mean square of the members' errors.
  Array spread() const;

  Cloud picked(const Picks& picks) const;
};

using Clouds = std::vector<Cloud>;

// Gives the array of formula(i) for each row-major position i.
template <typename Formula>
Array tabulated(const Shape& shape, Formula formula) {
  const Array result(shape);
  double* const values = result.data();
  for (std::int64_t i = 0, size = result.size(); i < size; ++i) {
    values[i] = formula(i);
  }
  return result;
}

// Infinities take no error, since they are exact or else unknown already.
inline double finite_size(double value) {
  return std::isfinite(value) ? std::abs(value) : 0;
}

Array filled(const Shape& shape, double value);
Array broadcast_to(const Array& values, const Shape& shape);

// One source of error. Each member adds `sizes` times a random draw whose root mean square is 1.
struct Disturbance {
  enum class Sharing {
    by_value,   // Elements with equal `keys` share most of a draw, as equal values round alike.
    none,       // Each element has its own.
    as_a_bias,  // All elements share one, and partly with other nodes of the same `kind`.
  };

  Array sizes;  // A size that is `unknown` makes the element so.
  Sharing sharing = Sharing::none;
  Array keys;
  int key_bits = 0;  // Keys are equal if they agree in this many leading bits.
  std::uint32_t kind = 0;
  // If true, `sizes` is the least spread that the result must have, and only what it lacks is
  // added. Unlike an added error, that cannot grow from step to step of a recurrence.
  bool tops_up = false;
};

using Disturbances = std::vector<Disturbance>;

Disturbance noise_of(Array sizes, Array keys, int key_bits = info(Format::f32).precision);
Disturbance bias_of(Array sizes, std::uint32_t kind);
Disturbance at_least(Disturbance noise);

// Says whether another cloud may hold the same arrays as the members, which must then be copied.
enum class Ownership { shared, sole };

// Adds errors to the members, and measures their spread. The same `seed` gives the same draws.
void disturb(Cloud& cloud, const Disturbances& disturbances, std::uint32_t seed,
             Ownership ownership = Ownership::shared);

// Hashes the sign, the exponent and as many bits of a value as the format has.
std::uint32_t key_of(double value, int precision);

}  // namespace numoracle::noise
