#include "inputs/portable.hpp"

#include <cmath>
#include <limits>
#include <numbers>

namespace numoracle::inputs::portable {

double exp(double x) {
  if (!(std::abs(x) < 750)) {
    return x < 0 ? 0 : x * std::numeric_limits<double>::infinity();
  }
  // These add up to ln 2. The first is short enough that its product with the exponent is exact.
  constexpr double ln2_high = 0x1.62e42fee00000p-1;
  constexpr double ln2_low = 0x1.a39ef35793c76p-33;
  const double exponent = std::round(x * std::numbers::log2e);
  const double rest = (x - exponent * ln2_high) - exponent * ln2_low;
  double series = 1;
  for (int term = 13; term >= 1; --term) {
    series = 1 + series * rest / term;
  }
  return std::ldexp(series, static_cast<int>(exponent));
}

double log(double x) {
  if (x == 0) {
    return -std::numeric_limits<double>::infinity();
  }
  int exponent = 0;
  double fraction = std::frexp(x, &exponent);
  if (fraction < std::numbers::sqrt2 / 2) {
    fraction *= 2;
    --exponent;
  }
  // log f = 2·atanh(z), and |z| < 0.172.
  const double z = (fraction - 1) / (fraction + 1);
  double series = 0;
  for (int power = 21; power >= 1; power -= 2) {
    series = 1.0 / power + series * z * z;
  }
  return exponent * std::numbers::ln2 + 2 * z * series;
}

double sin_of_turns(double turns) {
  double reduced = turns - std::round(turns);
  if (std::abs(reduced) > 0.25) {
    reduced = std::copysign(0.5, reduced) - reduced;
  }
  const double angle = 2 * std::numbers::pi * reduced;
  double series = 1;
  for (int power = 21; power >= 3; power -= 2) {
    series = 1 - series * angle * angle / (power * (power - 1));
  }
  return angle * series;
}

double cos_of_turns(double turns) {
  return sin_of_turns(turns - std::round(turns) + 0.25);
}

std::uint64_t Random::bits() {
  state_ += 0x9e3779b97f4a7c15;
  std::uint64_t mixed = state_;
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

double Random::uniform() {
  return static_cast<double>(bits() >> 11) * 0x1p-53;
}

double Random::uniform(double low, double high) {
  return low + (high - low) * uniform();
}

double Random::log_uniform(double low, double high) {
  return exp(uniform(log(low), log(high)));
}

// This is Marsaglia's polar method.
double Random::normal() {
  while (true) {
    const double x = uniform(-1, 1);
    const double y = uniform(-1, 1);
    const double square = x * x + y * y;
    if (square > 0 && square < 1) {
      return x * std::sqrt(-2 * log(square) / square);
    }
  }
}

}  // namespace numoracle::inputs::portable
