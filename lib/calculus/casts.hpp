// The rules for conversions that a kernel must or may make, and for what a stored value tells.
#pragma once

#include "calculus/non_finite.hpp"
#include "numeric/grid.hpp"

namespace numoracle::calculus {

// An operand that the working format cannot hold may be converted to it first.
struct NarrowRule {
  Arithmetic arithmetic;

  Interval operator()(Interval x) const { return arithmetic.rounded(x); }
  Interval non_finite(Origin origin, Interval x) const { return non_finite_part(origin, x); }
  Interval beyond_range(Origin origin, Interval x) const {
    return arithmetic.rounded_at_edge(origin, x);
  }
};

// Bounds the error of reading a value of `x` as zero, where magnitudes below `limit` may be.
inline double flush_error(Interval x, double limit) {
  return least_magnitude(x) < limit ? limit : 0;
}

// A tensor core drops the low bits of an f32 operand, unless the kernel has rounded them off.
struct Tf32Rule {
  Arithmetic arithmetic;
  RoundingGrid grid;

  Interval operator()(Interval x) const {
    return hull(hull(hull(x, by(Rounding::zero, x)), by(Rounding::nearest, x)),
                by(Rounding::away, x));
  }
  Interval non_finite(Origin origin, Interval x) const { return non_finite_part(origin, x); }

  Interval by(Rounding mode, Interval x) const {
    return {grid.on_steps(x.lo, mode), grid.on_steps(x.hi, mode)};
  }
};

// Rounding is monotone, so the ends of the interval go to the ends of the result. They nearly
// always go to the same value, and then every earlier error has vanished.
struct CastRule {
  RoundingGrid low;  // The two differ only in a stochastic cast, which rounds down and up.
  RoundingGrid high;
  bool has_nan;

  Interval operator()(Interval x) const { return {low(x.lo), high(x.hi)}; }
};

inline Interval mended(const CastRule& rule, Origin origin, Interval computed, Interval x) {
  if (!has_ends(x)) {
    return is_uncertified(x) || rule.has_nan ? x : origin.lost(Loss::non_finite);
  }
  if (!is_nan(computed.lo) && !is_nan(computed.hi)) {
    return computed;
  }
  // Some value has overflowed a format without infinities.
  const bool all_overflow = is_nan(computed) && least_magnitude(x) > 0;
  return all_overflow && rule.has_nan ? computed : origin.lost(Loss::range);
}

// After scaling by an unknown factor a value may lie anywhere between two of the format's, so even
// one that the format holds takes a whole rounding. A factor of 1 or more only shrinks the floor.
struct AllowRule {
  Arithmetic arithmetic;
  double relative = own_error;
  double absolute = 0;
  Interval range{-infinity, infinity};
  bool saturates = false;
  bool has_infinity = false;

  // A saturating conversion may clamp too.
  Interval operator()(Interval x) const {
    const Interval rounded = arithmetic.or_rounded(widened(x, relative, absolute));
    const bool overflows = both(!saturates, magnitude(x) > range.hi);
    return {smaller(rounded.lo, range.hi), overflows ? infinity : larger(rounded.hi, range.lo)};
  }
  Interval non_finite(Origin origin, Interval x) const {
    const bool is_kept = is_nan(x) || (!saturates && has_infinity);
    return is_kept ? non_finite_part(origin, x) : origin.lost(Loss::non_finite);
  }

  double error(Interval x) const {
    const bool may_clamp = either(x.lo < range.lo, range.hi < x.hi);
    return may_clamp ? infinity : relative * magnitude(x) + absolute;
  }
};

// A reference may declare the error of a function that is the kernel's own.
struct ApproximateRule {
  Arithmetic arithmetic;
  double relative = own_error;
  double absolute = 0;

  Interval operator()(Interval x) const {
    const double below = error(fabs(x.lo));
    const double above = error(fabs(x.hi));
    return arithmetic.or_rounded(
        {smaller(x.lo - below, x.hi - above), larger(x.lo + below, x.hi + above)});
  }
  Interval non_finite(Origin origin, Interval x) const { return non_finite_part(origin, x); }

  double error(double size) const { return relative * size + absolute; }
};

// Finds the values that a conversion takes to one stored value.
struct PreimageRule {
  RoundingGrid grid;

  Interval operator()(double stored) const {
    const double nudge = own_error * fabs(stored) + own_floor;
    const double below = neighbour(stored - nudge, Rounding::down);
    const double above = neighbour(stored + nudge, Rounding::up);
    const bool truncates = grid.mode == Rounding::zero;
    const bool only_down = either(grid.mode == Rounding::down, both(truncates, stored > 0));
    const bool only_up = either(grid.mode == Rounding::up, both(truncates, stored < 0));
    const bool is_nearest = rounds_to_nearest(grid.mode);
    const double lo = is_nearest ? middle({below, stored}) : (only_down ? stored : below);
    const double hi = is_nearest ? middle({stored, above}) : (only_up ? stored : above);
    // Any larger value may end up at the end of the range.
    const bool tells = fabs(stored) < infinity;
    return {both(tells, stored > grid.lowest) ? lo : -infinity,
            both(tells, stored < grid.max) ? hi : infinity};
  }

  double neighbour(double beside, Rounding direction) const {
    const double on_steps = grid.on_steps(beside, direction);
    return grid.holds_every_f64 ? beside : on_steps;
  }
};

// What the kernel stored narrows what it can have had, to the `preimage` of that stored value. If
// that holds zero, the store may have flushed any magnitude below `flush_below` on the way. A
// stored value that is wrong in itself tells nothing; its own region rejects it.
inline Interval given_stored(Interval x, Interval preimage, double flush_below) {
  const bool holds_zero = both(preimage.lo <= 0, preimage.hi >= 0);
  const Interval sources{holds_zero ? smaller(preimage.lo, -flush_below) : preimage.lo,
                         holds_zero ? larger(preimage.hi, flush_below) : preimage.hi};
  const bool agrees = both(sources.lo <= x.hi, sources.hi >= x.lo);
  return {agrees ? larger(x.lo, sources.lo) : x.lo, agrees ? smaller(x.hi, sources.hi) : x.hi};
}

}  // namespace numoracle::calculus
