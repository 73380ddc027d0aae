// The math functions. To add one, add its row to `definitions`.
#include <algorithm>
#include <array>
#include <numbers>

#include "oracle/form.hpp"
#include "oracle/rules/exponential.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

using ir::Function;

enum class Trend { rising, falling, wave };

struct Definition {
  Function function;
  std::string_view name;
  Array (*values)(const Array&);
  // The derivative. Except in a wave, it is monotone on each side of zero.
  double (*slope)(double);
  Trend trend = Trend::rising;
  bool is_positive = false;
  double domain_start = -infinity;
  FunctionBound (*bound)(std::string_view, const Arithmetic&, const Profile&) = library_bound;
  bool is_quotient = false;
};

template <auto formula>
Array vectorised(const Array& x) {
  return map_numbers([](double value) { return formula(value); }, x);
}

template <double (*formula)(double)>
Array each(const Array& x) {
  Array y(x.size());
  std::ranges::transform(x.span(), y.data(), formula);
  return y;
}

double square_root(double x) {
  return std::sqrt(x);
}

double inverse_root(double x) {
  return 1 / std::sqrt(x + 0.0);
}

double sigmoid(double x) {
  return 1 / (1 + exponential(-x));
}

double softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
}

// The instruction, or a square root and then a division.
FunctionBound rsqrt_bound(std::string_view name, const Arithmetic& arithmetic,
                          const Profile& profile) {
  FunctionBound bound = library_bound(name, arithmetic, profile);
  const double root = library_bound("sqrt", arithmetic, profile).relative;
  const double in_two_steps = (root + reciprocal_error(arithmetic, profile)) / (1 - root);
  bound.relative = std::max(bound.relative, in_two_steps);
  return bound;
}

// 1/(1 + e^-x) or e^x/(1 + e^x): an exponential, an addition and a division. Where e^-x overflows,
// the first form harmlessly gives zero.
FunctionBound sigmoid_bound(std::string_view /*name*/, const Arithmetic& arithmetic,
                            const Profile& profile) {
  FunctionBound bound = exponential_bound(arithmetic, profile);
  const double division = reciprocal_error(arithmetic, profile);
  bound.relative = (1 + division) * (1 + arithmetic.unit) / (1 - arithmetic.unit) - 1;
  bound.absolute = std::max(bound.absolute, division * arithmetic.normal) + arithmetic.floor;
  bound.zero_below = -std::log(arithmetic.max);
  return bound;
}

// log1p(e^x), or max(x, 0) + log1p(e^-|x|): an exponential, a logarithm and an addition.
FunctionBound softplus_bound(std::string_view /*name*/, const Arithmetic& arithmetic,
                             const Profile& profile) {
  FunctionBound bound = exponential_bound(arithmetic, profile);
  const FunctionBound logarithm = library_bound("log1p", arithmetic, profile);
  bound.relative = (1 + logarithm.relative) * (1 + arithmetic.unit) - 1;
  bound.absolute += logarithm.absolute;
  return bound;
}

constexpr double ln2 = std::numbers::ln2;

constexpr std::array definitions{
    Definition{.function = Function::exp,
               .name = "exp",
               .values = vectorised<exponential>,
               .slope = std::exp,
               .is_positive = true},
    Definition{.function = Function::exp2,
               .name = "exp2",
               .values = each<std::exp2>,
               .slope = [](double x) { return ln2 * std::exp2(x); },
               .is_positive = true},
    Definition{.function = Function::expm1,
               .name = "expm1",
               .values = each<std::expm1>,
               .slope = std::exp},
    Definition{.function = Function::log,
               .name = "log",
               .values = each<std::log>,
               .slope = [](double x) { return 1 / x; },
               .domain_start = 0},
    Definition{.function = Function::log2,
               .name = "log2",
               .values = each<std::log2>,
               .slope = [](double x) { return 1 / (ln2 * x); },
               .domain_start = 0},
    Definition{.function = Function::log1p,
               .name = "log1p",
               .values = each<std::log1p>,
               .slope = [](double x) { return 1 / (1 + x); },
               .domain_start = -1},
    Definition{.function = Function::sqrt,
               .name = "sqrt",
               .values = vectorised<square_root>,
               .slope = [](double x) { return 0.5 / std::sqrt(x); },
               .is_positive = true,
               .domain_start = 0},
    Definition{.function = Function::rsqrt,
               .name = "rsqrt",
               .values = vectorised<inverse_root>,
               .slope = [](double x) { return -0.5 / (x * std::sqrt(x)); },
               .trend = Trend::falling,
               .is_positive = true,
               .domain_start = 0,
               .bound = rsqrt_bound,
               .is_quotient = true},
    Definition{.function = Function::tanh,
               .name = "tanh",
               .values = each<std::tanh>,
               .slope = [](double x) { return 1 / (std::cosh(x) * std::cosh(x)); }},
    Definition{.function = Function::erf,
               .name = "erf",
               .values = each<std::erf>,
               .slope = [](double x) { return 2 * std::numbers::inv_sqrtpi * std::exp(-x * x); }},
    Definition{.function = Function::sin,
               .name = "sin",
               .values = each<std::sin>,
               .slope = std::cos,
               .trend = Trend::wave},
    Definition{.function = Function::cos,
               .name = "cos",
               .values = each<std::cos>,
               .slope = [](double x) { return -std::sin(x); },
               .trend = Trend::wave},
    Definition{.function = Function::sigmoid,
               .name = "sigmoid",
               .values = vectorised<sigmoid>,
               .slope = [](double x) { return sigmoid(x) * sigmoid(-x); },
               .is_positive = true,
               .bound = sigmoid_bound,
               .is_quotient = true},
    Definition{.function = Function::softplus,
               .name = "softplus",
               .values = each<softplus>,
               .slope = sigmoid,
               .is_positive = true,
               .bound = softplus_bound},
};

static_assert(std::ranges::equal(definitions, ir::all_functions, {}, &Definition::function),
              "every function needs a definition, in the order of the enum");

const Definition& definition_of(Function function) {
  return definitions[static_cast<std::size_t>(function)];
}

double value_at(const Definition& f, double x) {
  return f.values(Array(1, x))[0];
}

Value shifted(const Value& x, const FunctionBound& bound) {
  if (bound.shift == 0 && bound.shift_per_unit == 0) {
    return x;
  }
  return map_intervals(
      [bound](Interval y) {
        return Interval{y.lo - (bound.shift + bound.shift_per_unit * std::abs(y.lo)),
                        y.hi + (bound.shift + bound.shift_per_unit * std::abs(y.hi))};
      },
      x);
}

// Within less than half a period a wave turns at most once, and then its slope changes sign.
Interval wave_range(const Definition& f, Interval x, Interval ends) {
  if (!(x.hi - x.lo < 3)) {
    return {-1, 1};
  }
  const double at_start = f.slope(x.lo);
  const double at_end = f.slope(x.hi);
  return {at_start < 0 && at_end > 0 ? -1 : smaller(ends.lo, ends.hi),
          at_start > 0 && at_end < 0 ? 1 : larger(ends.lo, ends.hi)};
}

Value exact_range(const Definition& f, const Value& x) {
  Value range{f.values(x.lo)};
  range.hi = x.is_exact() ? range.lo : f.values(x.hi);
  if (f.trend == Trend::falling) {
    std::swap(range.lo, range.hi);
  }
  for (std::size_t i = 0; f.trend == Trend::wave && !x.is_exact() && i < x.size(); ++i) {
    range.set(i, wave_range(f, x[i], range[i]));
  }
  return range;
}

double error_at(const FunctionBound& bound, double argument, double value) {
  return (bound.relative + bound.relative_per_unit * argument) * std::abs(value) + bound.absolute +
         bound.absolute_per_unit * argument;
}

// An exact zero has the logarithm -inf. Any other result out of range loses its certificate.
Interval beyond_range(const Call& call, const Definition& f, Interval x) {
  if (x.lo > f.domain_start) {
    return call.lost(Loss::range);
  }
  const bool is_pole = x.hi == f.domain_start && value_at(f, x.lo) == -infinity;
  return is_pole ? Interval{-infinity, -infinity} : call.lost(Loss::domain);
}

// The function's range over the operand's interval, widened by the library's error.
Value bound_function(const Call& call) {
  const Definition& f = definition_of(call.node().as<Function>());
  const FunctionBound bound = f.bound(f.name, call.step.arithmetic, call.profile());
  const Value x = shifted(call.operands[0], bound);
  // A rising function has each end of its range at that end of the interval. Any other may have it
  // anywhere within.
  const auto formula = [bound, flush_below = call.step.arithmetic.flush_below,
                        anywhere = f.trend == Trend::rising ? 0.0 : 1.0,
                        least = f.is_positive ? 0 : -infinity](Interval argument, Interval y) {
    const double reach = anywhere * magnitude(argument);
    const double lo = y.lo - error_at(bound, larger(reach, std::abs(argument.lo)), y.lo);
    const double hi = y.hi + error_at(bound, larger(reach, std::abs(argument.hi)), y.hi);
    const double vanishes_below =
        larger(argument.lo < bound.zero_below ? infinity : 0, flush_below);
    return or_zero({larger(least, lo), hi}, vanishes_below);
  };
  const Value& operand = call.operands[0];
  const auto plain = [&](double value, double /*unused*/) { return value_at(f, value); };
  return mended(
      call, map_intervals(formula, x, exact_range(f, x)),
      [&](std::size_t i) { return at_extremes(call, operand[i], {}, plain); },
      [&](std::size_t i) { return beyond_range(call, f, operand[i]); });
}

Interval slope_range(const Definition& f, Interval x) {
  if (f.trend == Trend::wave) {
    // Its second derivative is at most 1.
    return {f.slope(middle(x)) - radius(x), f.slope(middle(x)) + radius(x)};
  }
  if (!(x.lo > f.domain_start)) {
    return {-infinity, infinity};
  }
  Interval range{infinity, -infinity};
  for (const double point : {x.lo, x.hi, smaller(larger(0, x.lo), x.hi)}) {
    const double slope = f.slope(point);
    range = hull(range, {slope, slope});
  }
  return range;
}

// By the mean value theorem f(c + e) = f(c) + s·e for some slope s on the way. The middle of those
// slopes carries the errors on, and their spread is the remainder.
Form linearise_function(const Call& call, const Value& result) {
  const Definition& f = definition_of(call.node().as<Function>());
  const FunctionBound bound = f.bound(f.name, call.step.arithmetic, call.profile());
  const Form x = form_of(call.operands[0]);
  const Array reach = total_radius(x);
  const Value arguments = shifted(call.operands[0], bound);
  const Array slope(call.size);
  const Array error(call.size);
  for (std::size_t i = 0; i < call.size; ++i) {
    const Interval way = hull(arguments[i], {x.centre[i], x.centre[i]});
    const Interval slopes = slope_range(f, way);
    const double shift = bound.shift + bound.shift_per_unit * magnitude(way);
    const double spread = radius(slopes) + own_error * magnitude(slopes);
    const double vanishing = way.lo < bound.zero_below ? magnitude(result[i]) : 0;
    slope[i] = middle(slopes);
    error[i] = spread * reach[i] + magnitude(slopes) * shift + vanishing +
               error_at(bound, magnitude(way), magnitude(result[i])) +
               call.step.arithmetic.flush_below;
  }
  Form form = scaled(x, slope);
  form.centre = f.values(x.centre);
  form.rest = sum_of(form.rest, error);
  return form;
}

}  // namespace

const Rule& function(Function name) {
  // A kernel may fold a function's last division into each product that uses it.
  static constexpr Rule quotient{bound_function, linearise_function};
  static constexpr Rule whole{
      .bound = bound_function, .linearise = linearise_function, .is_computed_once = true};
  return definition_of(name).is_quotient ? quotient : whole;
}

}  // namespace numoracle::oracle::rules
