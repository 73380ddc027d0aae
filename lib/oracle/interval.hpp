// The values that one element may have: an interval of the extended reals, NaN, or anything at all.
#pragma once

#include <cmath>
#include <limits>

#include "ir/program.hpp"

namespace numoracle::oracle {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// The relative error of the oracle's own f64 arithmetic in one rule: eight roundings.
inline constexpr double own_error = 0x1p-50;

// The oracle's own f64 values are not trusted below this.
inline constexpr double own_floor = 0x1p-1000;

// Two NaNs say that the value is NaN. A NaN `lo` alone says that the element is uncertified, and
// `hi` then records where and why, so that the cause travels with it through every later step.
struct Interval {
  double lo = 0;
  double hi = 0;
};

// Why an element has no certificate.
enum class Loss { range, domain, masked, non_finite, index };
inline constexpr int loss_count = 5;

inline Interval uncertified(ir::NodeId node, Loss loss) {
  return {not_a_number, static_cast<double>(node) * loss_count + static_cast<int>(loss)};
}

inline bool is_uncertified(Interval x) {
  return std::isnan(x.lo) && !std::isnan(x.hi);
}

inline ir::NodeId node_of_loss(Interval x) {
  return static_cast<ir::NodeId>(x.hi / loss_count);
}

inline Loss loss_of(Interval x) {
  return static_cast<Loss>(std::fmod(x.hi, loss_count));
}

inline bool is_nan(Interval x) {
  return std::isnan(x.lo) && std::isnan(x.hi);
}

// Unlike && and ||, these do not branch, and so let a loop vectorise.
inline bool both(bool a, bool b) {
  return a & b;
}

inline bool either(bool a, bool b) {
  return a | b;
}

inline bool is_finite(Interval x) {
  return both(x.lo > -infinity, x.hi < infinity);
}

// By value, which lets reductions vectorise. Both return `b` if either is NaN.
inline double larger(double a, double b) {
  return a > b ? a : b;
}

inline double smaller(double a, double b) {
  return a < b ? a : b;
}

inline double magnitude(Interval x) {
  return larger(-x.lo, x.hi);
}

inline double least_magnitude(Interval x) {
  return larger(larger(x.lo, -x.hi), 0);
}

inline double middle(Interval x) {
  return 0.5 * x.lo + 0.5 * x.hi;
}

// The distance from middle(x) to the farther end.
inline double radius(Interval x) {
  return larger(x.hi - middle(x), middle(x) - x.lo);
}

inline Interval hull(Interval a, Interval b) {
  return {smaller(a.lo, b.lo), larger(a.hi, b.hi)};
}

// Adds an error that cannot change a value's sign, as no rounding can.
inline Interval widened(Interval x, double relative, double absolute) {
  const double lo = x.lo - (relative * std::abs(x.lo) + absolute);
  const double hi = x.hi + (relative * std::abs(x.hi) + absolute);
  return {x.lo >= 0 ? larger(lo, 0) : lo, x.hi <= 0 ? smaller(hi, 0) : hi};
}

// Adds zero, if a magnitude below `limit` may turn into it.
inline Interval or_zero(Interval x, double limit) {
  return {smaller(x.lo < limit ? 0 : infinity, x.lo), larger(x.hi > -limit ? 0 : -infinity, x.hi)};
}

// The relative error of `count` roundings in a row: (1 + unit)^count - 1, or a hair more.
inline double growth(double unit, double count) {
  const double first_order = unit * count;
  return first_order < 0x1p-10 ? first_order * (1 + first_order)
                               : std::expm1(count * std::log1p(unit));
}

}  // namespace numoracle::oracle
