// The math functions, and the one rule that bounds them all.
#pragma once

#include "calculus/exponential.hpp"
#include "calculus/non_finite.hpp"

namespace numoracle::calculus {

enum class Trend { rising, falling, wave };

struct MathFunction {
  double (*value)(double);
  // Except in a wave, this derivative must be monotone on each side of zero.
  double (*slope)(double);
  Trend trend = Trend::rising;
  bool is_positive = false;
  double domain_start = -infinity;
};

inline double logistic(double x) {
  return 1 / (1 + exponential(-x));
}

constexpr MathFunction exp_function() {
  return {.value = exponential, .slope = [](double x) { return exp(x); }, .is_positive = true};
}

constexpr MathFunction exp2_function() {
  return {.value = [](double x) { return exp2(x); },
          .slope = [](double x) { return ln2 * exp2(x); },
          .is_positive = true};
}

constexpr MathFunction expm1_function() {
  return {.value = [](double x) { return expm1(x); }, .slope = [](double x) { return exp(x); }};
}

constexpr MathFunction log_function() {
  return {.value = [](double x) { return log(x); },
          .slope = [](double x) { return 1 / x; },
          .domain_start = 0};
}

constexpr MathFunction log2_function() {
  return {.value = [](double x) { return log2(x); },
          .slope = [](double x) { return 1 / (ln2 * x); },
          .domain_start = 0};
}

constexpr MathFunction log1p_function() {
  return {.value = [](double x) { return log1p(x); },
          .slope = [](double x) { return 1 / (1 + x); },
          .domain_start = -1};
}

constexpr MathFunction sqrt_function() {
  return {.value = [](double x) { return sqrt(x); },
          .slope = [](double x) { return 0.5 / sqrt(x); },
          .is_positive = true,
          .domain_start = 0};
}

constexpr MathFunction rsqrt_function() {
  return {.value = [](double x) { return 1 / sqrt(x + 0.0); },
          .slope = [](double x) { return -0.5 / (x * sqrt(x)); },
          .trend = Trend::falling,
          .is_positive = true,
          .domain_start = 0};
}

constexpr MathFunction tanh_function() {
  return {.value = [](double x) { return tanh(x); },
          .slope = [](double x) { return 1 / (cosh(x) * cosh(x)); }};
}

constexpr MathFunction erf_function() {
  constexpr double inverse_root_of_pi = 0x1.20dd750429b6dp-1;
  return {.value = [](double x) { return erf(x); },
          .slope = [](double x) { return 2 * inverse_root_of_pi * exp(-x * x); }};
}

constexpr MathFunction sin_function() {
  return {.value = [](double x) { return sin(x); },
          .slope = [](double x) { return cos(x); },
          .trend = Trend::wave};
}

constexpr MathFunction cos_function() {
  return {.value = [](double x) { return cos(x); },
          .slope = [](double x) { return -sin(x); },
          .trend = Trend::wave};
}

constexpr MathFunction sigmoid_function() {
  return {.value = logistic,
          .slope = [](double x) { return logistic(x) * logistic(-x); },
          .is_positive = true};
}

constexpr MathFunction softplus_function() {
  return {.value = [](double x) { return larger(0, x) + log1p(exp(-fabs(x))); },
          .slope = logistic,
          .is_positive = true};
}

// A function's result is its range over the operand's interval, widened by the library's error.
// The stages of operator() are public, so that the CPU can run each over a whole tile.
struct FunctionRule {
  Arithmetic arithmetic;
  MathFunction f;
  FunctionBound library;

  Interval operator()(Interval x) const {
    const Interval arguments = is_shifted() ? shifted(x) : x;
    return with_error(arguments, range(arguments, f.value(arguments.lo), f.value(arguments.hi)));
  }

  bool is_shifted() const { return library.shift != 0 || library.shift_per_unit != 0; }

  Interval shifted(Interval x) const {
    return {x.lo - library.shift_at(fabs(x.lo)), x.hi + library.shift_at(fabs(x.hi))};
  }

  // Within less than half a period a wave turns at most once, and then its slope changes sign.
  Interval range(Interval x, double at_lo, double at_hi) const {
    if (f.trend != Trend::wave) {
      return f.trend == Trend::rising ? Interval{at_lo, at_hi} : Interval{at_hi, at_lo};
    }
    if (!(x.hi - x.lo < 3)) {
      return {-1, 1};
    }
    const double at_start = f.slope(x.lo);
    const double at_end = f.slope(x.hi);
    return {at_start < 0 && at_end > 0 ? -1 : smaller(at_lo, at_hi),
            at_start > 0 && at_end < 0 ? 1 : larger(at_lo, at_hi)};
  }

  // A rising function has each end of its range at that end of the interval. Any other may have it
  // anywhere within.
  Interval with_error(Interval x, Interval y) const {
    const double reach = (f.trend == Trend::rising ? 0.0 : 1.0) * magnitude(x);
    const double lo = y.lo - library.error_at(larger(reach, fabs(x.lo)), y.lo);
    const double hi = y.hi + library.error_at(larger(reach, fabs(x.hi)), y.hi);
    const double vanishes_below =
        larger(x.lo < library.zero_below ? infinity : 0, arithmetic.flush_below);
    return or_zero({larger(f.is_positive ? 0 : -infinity, lo), hi}, vanishes_below);
  }

  // A function of an infinity is exact. But an operand may reach from a finite value to an
  // infinity, where the function has levelled off, and at the finite end the library still errs.
  Interval non_finite(Origin origin, Interval x) const {
    const Interval limit =
        at_extremes(origin, x, {}, [this](double y, double /*unused*/) { return f.value(y); });
    const double end = x.lo > -infinity ? x.lo : x.hi;
    return x.lo < x.hi && is_finite(limit) ? hull(limit, (*this)({end, end})) : limit;
  }

  // An exact zero has the logarithm -inf. Any other result out of range loses its certificate.
  Interval beyond_range(Origin origin, Interval x) const {
    if (x.lo > f.domain_start) {
      return origin.lost(Loss::range);
    }
    const bool is_pole = x.hi == f.domain_start && f.value(x.lo) == -infinity;
    return is_pole ? Interval{-infinity, -infinity} : origin.lost(Loss::domain);
  }

  // The result is f(centre) + slope·e ± rest for an operand of centre + e.
  struct Tangent {
    double slope;
    double rest;
  };

  // By the mean value theorem f(c + e) = f(c) + s·e for some slope s on the way. The middle of
  // those slopes carries the errors on, and their spread is the remainder. `reach` bounds |e|.
  Tangent tangent(Interval x, double centre, double reach, Interval result) const {
    const Interval way = hull(is_shifted() ? shifted(x) : x, {centre, centre});
    const Interval slopes = slope_range(way);
    // A slope may underflow in f64 where its product with e does not.
    const double spread = radius(slopes) + own_error * magnitude(slopes) + own_floor;
    const double vanishing = way.lo < library.zero_below ? magnitude(result) : 0;
    return {middle(slopes), spread * reach + magnitude(slopes) * library.shift_at(magnitude(way)) +
                                vanishing + library.error_at(magnitude(way), magnitude(result)) +
                                arithmetic.flush_below};
  }

  Interval slope_range(Interval x) const {
    if (f.trend == Trend::wave) {
      // The second derivative of a wave is at most 1.
      return {f.slope(middle(x)) - radius(x), f.slope(middle(x)) + radius(x)};
    }
    if (!(x.lo > f.domain_start)) {
      return {-infinity, infinity};
    }
    const double points[] = {x.lo, x.hi, nearest_to(0, x)};
    Interval slopes{infinity, -infinity};
    for (const double point : points) {
      const double slope = f.slope(point);
      slopes = hull(slopes, {slope, slope});
    }
    return slopes;
  }
};

}  // namespace numoracle::calculus
