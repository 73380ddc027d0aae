// The values that one element may have: an interval of the extended reals, NaN, or anything at all.
//
// Every header of this folder is freestanding, so that NVRTC can compile it: it allocates nothing,
// throws nothing and includes nothing of the standard library. The bounds count on each written
// operation rounding once, so compile with -ffp-contract=off or --fmad=false.
#pragma once

#include "numeric/freestanding.hpp"

namespace numoracle::calculus {

inline constexpr double infinity = double_infinity;
inline constexpr double not_a_number = double_nan;
inline constexpr double ln2 = 0x1.62e42fefa39efp-1;
inline constexpr double log2e = 0x1.71547652b82fep0;

// The f64 arithmetic of one rule errs by at most this share of its result: eight roundings.
inline constexpr double own_error = 0x1p-50;

// The calculus does not trust its own f64 values below this magnitude.
inline constexpr double own_floor = 0x1p-1000;

// Two NaNs say that the value is NaN. A NaN `lo` alone says that the element is uncertified, and
// `hi` then records where and why, so that the cause travels with it through every later step.
struct Interval {
  double lo = 0;
  double hi = 0;
};

// The reasons for which an element may have no certificate.
enum class Loss { range, domain, masked, non_finite, index };
inline constexpr int loss_count = 5;

// The node of a reference that a rule is applied for, which is named if a certificate is lost.
struct Origin {
  int node = 0;

  Interval lost(Loss loss) const {
    return {not_a_number, static_cast<double>(node) * loss_count + static_cast<int>(loss)};
  }
};

inline bool is_nan(double x) {
  return isnan(x);
}

inline bool is_nan(Interval x) {
  return is_nan(x.lo) && is_nan(x.hi);
}

inline bool is_uncertified(Interval x) {
  return is_nan(x.lo) && !is_nan(x.hi);
}

// An element that is NaN or uncertified has no ends to compare.
inline bool has_ends(Interval x) {
  return !is_nan(x.lo);
}

inline int node_of_loss(Interval x) {
  return static_cast<int>(x.hi / loss_count);
}

inline Loss loss_of(Interval x) {
  return static_cast<Loss>(static_cast<long long>(x.hi) % loss_count);
}

// Unlike && and ||, these two do not branch, and so let a loop vectorise.
inline bool both(bool a, bool b) {
  return a & b;
}

inline bool either(bool a, bool b) {
  return a | b;
}

inline bool is_finite(Interval x) {
  return both(x.lo > -infinity, x.hi < infinity);
}

inline bool is_within(Interval x, double limit) {
  return both(x.lo >= -limit, x.hi <= limit);
}

// These two work on values, which lets reductions vectorise. They return `b` if either is NaN.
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

// Returns the distance from middle(x) to the farther end.
inline double radius(Interval x) {
  return larger(x.hi - middle(x), middle(x) - x.lo);
}

inline double nearest_to(double target, Interval x) {
  return smaller(larger(x.lo, target), x.hi);
}

inline Interval negated(Interval x) {
  return {-x.hi, -x.lo};
}

inline Interval hull(Interval a, Interval b) {
  return {smaller(a.lo, b.lo), larger(a.hi, b.hi)};
}

// Adds an error that cannot change a value's sign, as no rounding can.
inline Interval widened(Interval x, double relative, double absolute) {
  const double lo = x.lo - (relative * fabs(x.lo) + absolute);
  const double hi = x.hi + (relative * fabs(x.hi) + absolute);
  return {x.lo >= 0 ? larger(lo, 0) : lo, x.hi <= 0 ? smaller(hi, 0) : hi};
}

// Adds zero, if a magnitude below `limit` may turn into it.
inline Interval or_zero(Interval x, double limit) {
  return {smaller(x.lo < limit ? 0 : infinity, x.lo), larger(x.hi > -limit ? 0 : -infinity, x.hi)};
}

// Returns the relative error of `count` roundings in a row: (1 + unit)^count - 1, or a hair more.
inline double growth(double unit, double count) {
  const double first_order = unit * count;
  return first_order < 0x1p-10 ? first_order * (1 + first_order) : expm1(count * log1p(unit));
}

// Tells whether all the fraction bits of an f64 are zero, as they are in a power of two.
inline bool has_no_fraction(double x) {
  return bits_of_double(x) << (64 - double_fraction_bits) == 0;
}

}  // namespace numoracle::calculus
