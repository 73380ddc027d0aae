// Products in any association, reciprocals and powers.
#include <algorithm>
#include <numbers>

#include "oracle/form.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

// The result has one value only if f64 multiplies exactly.
Interval exact_product(Interval a, Interval b) {
  const double first = a.lo * b.lo;
  const Interval low = hull({first, first}, {a.lo * b.hi, a.lo * b.hi});
  const Interval high = hull({a.hi * b.lo, a.hi * b.lo}, {a.hi * b.hi, a.hi * b.hi});
  const Interval all = hull(low, high);
  const double slack = both(all.lo == all.hi, std::fma(a.lo, b.lo, -first) == 0) ? 0 : 0x1p-52;
  const bool underflows = both(magnitude(all) < own_floor, smaller(magnitude(a), magnitude(b)) > 0);
  const double floor = underflows ? own_floor : 0;
  return {all.lo - (slack * std::abs(all.lo) + floor), all.hi + (slack * std::abs(all.hi) + floor)};
}

Interval exact_square(Interval x) {
  const Interval size{least_magnitude(x), magnitude(x)};
  const Interval square = exact_product(size, size);
  return {larger(square.lo, 0), square.hi};
}

// Factors are sorted, so a repeated one follows itself and is known to give a square.
Value exact_chain(const Call& call) {
  const std::vector<StepId>& ids = call.step.operands;
  Value total;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    Value factor = call.operands[i];
    if (i + 1 < ids.size() && ids[i + 1] == ids[i]) {
      factor = map_intervals([](Interval x) { return exact_square(x); }, factor);
      ++i;
    }
    const auto times = [](Interval a, Interval b) { return exact_product(a, b); };
    total = total.size() == 0 ? factor : map_intervals(times, total, factor);
  }
  return total;
}

// The least and the greatest magnitude that the product of any of the factors can have.
Value partial_products(const Call& call) {
  const auto extended = [](Interval so_far, Interval x) {
    return Interval{so_far.lo * smaller(least_magnitude(x), 1),
                    so_far.hi * larger(magnitude(x), 1)};
  };
  const auto first_two = [extended](Interval a, Interval b) {
    return extended(extended({1, 1}, a), b);
  };
  Value range = map_intervals(first_two, call.operands[0], call.operands[1]);
  for (std::size_t i = 2; i < call.operands.size(); ++i) {
    range = map_intervals(extended, range, call.operands[i]);
  }
  return range;
}

// The errors of a product of k factors, whatever the order of its multiplications.
//
// Each of them rounds by a share of its own result, and so by the same share of the whole. One that
// underflows errs by the floor instead, or may be flushed, and the factors still to come magnify
// that by at most the greatest partial product.
struct Chain {
  Arithmetic arithmetic;

  double relative;
  double underflow;
  bool may_be_exact;

  explicit Chain(const Call& call)
      : arithmetic(call.step.arithmetic),

        relative((1 + growth(arithmetic.unit, call.step.roundings)) * (1 + call.step.number) - 1),
        underflow(static_cast<double>(call.operands.size() - 1) * arithmetic.floor +
                  call.step.number * arithmetic.normal),
        may_be_exact(call.step.number == 0) {}

  // Zero unless some partial product can underflow.
  double magnification(Interval partials) const {
    const bool underflows = partials.lo < arithmetic.normal * (1 + 2 * relative);
    return underflows ? partials.hi * (1 + relative) : 0;
  }

  // If the format holds the whole product, it holds every part of it, and nothing rounds.
  Interval bound(Interval exact, Interval partials) const {
    const double gain = magnification(partials);
    const bool is_exact =
        both(both(may_be_exact, exact.lo == exact.hi), arithmetic.nearest(exact.lo) == exact.lo);
    const Interval x = widened(exact, is_exact ? 0 : relative, underflow * gain);
    const Interval result = or_zero(x, arithmetic.flush_below * gain);
    const bool overflows = partials.hi * (1 + relative) > arithmetic.max;
    return {result.lo, overflows ? infinity : result.hi};
  }

  double error(Interval result, Interval partials) const {
    return (relative + own_error) * magnitude(result) +
           (underflow + arithmetic.flush_below) * magnification(partials);
  }
};

bool is_one_multiplication(const Call& call) {
  return call.operands.size() == 2 && call.step.number == 0;
}

// Only signs and zeros matter once a factor is not finite.
Interval non_finite_product(const Call& call, std::size_t i) {
  const auto is_extreme = [i](const Value& factor) { return !is_finite(factor[i]); };
  const auto extreme = std::ranges::find_if(call.operands, is_extreme);
  Interval total = at_extremes(call, (*extreme)[i], {1, 1}, std::multiplies());
  double least = 1;
  for (const Value& factor : call.operands) {
    if (&factor != &*extreme && !is_uncertified(total)) {
      total = at_extremes(call, total, factor[i], std::multiplies());
    }
    least *= smaller(least_magnitude(factor[i]), 1);
  }
  // The finite factors may underflow to zero before they meet an infinity.
  const bool may_vanish = call.operands.size() > 2 && least < call.step.arithmetic.normal;
  return may_vanish && std::isinf(total.lo) ? call.lost(Loss::non_finite) : total;
}

Value bound_product(const Call& call) {
  const Value exact = exact_chain(call);
  const auto once = [arithmetic = call.step.arithmetic](Interval x) {
    return arithmetic.rounded(x);
  };
  const auto chained = [chain = Chain(call)](Interval x, Interval partials) {
    return chain.bound(x, partials);
  };
  return mended(call,
                is_one_multiplication(call) ? map_intervals(once, exact)
                                            : map_intervals(chained, exact, partial_products(call)),
                [&](std::size_t i) { return non_finite_product(call, i); });
}

// The last step before which every error of a value was made.
StepId last_error(const Call& call, StepId id) {
  while (call.steps.steps[id].rule->is_view) {
    id = call.steps.steps[id].operands[0];
  }
  return id;
}

// (a + e)(b + f) = ab + b·e + a·f + e·f. The cross term cancels against nothing. But if all of f
// was settled before the roundings in e were made, their product still has mean zero.
Form times(const Form& a, StepId a_settled, const Form& b, StepId b_settled) {
  const bool a_is_later = !a.noise.empty() && b_settled < a.first_noise;
  const bool b_is_later = !b.noise.empty() && a_settled < b.first_noise;
  Form later = a_is_later ? a : b;
  const Array earlier_radius = total_radius(a_is_later ? b : a);
  Form cross;
  if (a_is_later || b_is_later) {
    cross.noise = std::exchange(later.noise, {});
    cross.first_noise = later.first_noise;
  }
  cross.rest = total_radius(later);
  Form form = joined(scaled(a, b.centre), scaled(b, a.centre));
  form = joined(std::move(form), scaled(cross, earlier_radius));
  form.centre = map_numbers([](double x, double y) { return x * y; }, a.centre, b.centre);
  return form;
}

Form linearise_product(const Call& call, const Value& result) {
  Form form = form_of(call.operands[0]);
  StepId settled = last_error(call, call.step.operands[0]);
  for (std::size_t i = 1; i < call.operands.size(); ++i) {
    const StepId factor_settled = last_error(call, call.step.operands[i]);
    form = times(form, settled, form_of(call.operands[i]), factor_settled);
    settled = std::max(settled, factor_settled);
  }
  if (is_one_multiplication(call)) {
    const auto error = [arithmetic = call.step.arithmetic](Interval x) {
      return arithmetic.error(x);
    };
    add_rounding(call, form, map_numbers(error, result));
    return form;
  }
  // A kernel may multiply the factors that a whole row has in common first, and then that rounding
  // is the same all along the row: it is no noise.
  const auto with_error = [chain = Chain(call)](double rest, Interval x, Interval partials) {
    return rest + chain.error(x, partials);
  };
  form.rest = map_numbers(with_error, form.rest, result, partial_products(call));
  return form;
}

bool is_power_of_two(Interval x) {
  constexpr int sign_and_exponent_bits = 12;
  return both(x.lo == x.hi, std::bit_cast<std::uint64_t>(x.lo) << sign_and_exponent_bits == 0);
}

// A division is bounded as a product with this, which covers both ways of doing it.
Value bound_reciprocal(const Call& call) {
  const Value& x = call.operands[0];
  const auto formula = [arithmetic = call.step.arithmetic,
                        error =
                            reciprocal_error(call.step.arithmetic, call.profile())](Interval y) {
    const Interval exact{1 / y.hi, 1 / y.lo};
    const bool is_exact = both(is_power_of_two(y), arithmetic.nearest(exact.lo) == exact.lo);
    // Below the normal range, an error of so many ulp is absolute.
    const double floor = magnitude(exact) < arithmetic.normal ? error * arithmetic.normal : 0;
    const Interval result =
        arithmetic.flushed(widened(exact, is_exact ? 0 : error, is_exact ? 0 : floor));
    return Interval{result.lo, least_magnitude(y) > 0 ? result.hi : infinity};
  };
  return mended(
      call, map_intervals(formula, x),
      [&](std::size_t i) { return at_extremes(call, {1, 1}, x[i], std::divides()); },
      [&](std::size_t i) {
        return call.lost(least_magnitude(x[i]) > 0 ? Loss::range : Loss::domain);
      });
}

// 1/(c + e) = 1/c - e/c² + e²/(c²·(c + e)).
Form linearise_reciprocal(const Call& call, const Value& result) {
  const Form x = form_of(call.operands[0]);
  const Array inverse = map_numbers([](double centre) { return 1 / centre; }, x.centre);
  Form form = scaled(x, map_numbers([](double y) { return -y * y; }, inverse));
  form.centre = inverse;
  const auto with_errors = [arithmetic = call.step.arithmetic,
                            error = reciprocal_error(call.step.arithmetic, call.profile())](
                               double rest, double reach, double y, Interval bound) {
    const double remainder = (reach * y) * (reach * y) * magnitude(bound);
    return rest + remainder + error * (magnitude(bound) + arithmetic.normal) +
           arithmetic.flush_below;
  };
  form.rest = map_numbers(with_errors, form.rest, total_radius(x), inverse, result);
  return form;
}

// x^y is monotone in each operand for x >= 0, and on each side of zero for a whole y.
Interval exact_power(Interval x, Interval y) {
  const bool is_whole = y.lo == y.hi && y.lo == std::floor(y.lo);
  if ((x.lo < 0 && !is_whole) || (least_magnitude(x) == 0 && y.lo < 0)) {
    return {not_a_number, not_a_number};
  }
  Interval range{infinity, -infinity};
  for (const double base : {x.lo, x.hi, std::clamp(0.0, x.lo, x.hi)}) {
    for (const double exponent : {y.lo, y.hi}) {
      const double corner = std::pow(base, exponent);
      range = hull(range, {corner, corner});
    }
  }
  return range;
}

// Fast math takes exp2(y·log2(x)), so the errors of the logarithm and of the product land in the
// exponent.
Value bound_power(const Call& call) {
  const Arithmetic& arithmetic = call.step.arithmetic;
  const FunctionBound precise = library_bound("power", arithmetic, call.profile());
  const FunctionBound logarithm = library_bound("log2", arithmetic, call.profile());
  const FunctionBound exponential = library_bound("exp2", arithmetic, call.profile());
  const Value& x = call.operands[0];
  const Value& y = call.operands[1];
  Value result = Value::unset(call.size);
  for (std::size_t i = 0; i < call.size; ++i) {
    double relative = precise.relative;
    if (arithmetic.math == ir::Math::fast && magnitude(x[i]) > 0) {
      const double least = std::max(least_magnitude(x[i]), arithmetic.normal);
      const double log = std::max(std::abs(std::log2(least)), std::log2(magnitude(x[i])));
      const double log_error = logarithm.absolute + (logarithm.relative + arithmetic.unit) * log;
      const double shift = std::numbers::ln2 * magnitude(y[i]) * log_error * (1 + arithmetic.unit);
      relative = std::max(relative, std::exp(shift) * (1 + exponential.relative) - 1);
    }
    const bool has_intervals = is_finite(x[i]) && is_finite(y[i]);
    const Interval exact = has_intervals ? exact_power(x[i], y[i]) : Interval{};
    result.set(i, arithmetic.flushed(widened(exact, relative, precise.absolute)));
  }
  const auto plain = [](double base, double exponent) { return std::pow(base, exponent); };
  return mended(
      call, result, [&](std::size_t i) { return at_extremes(call, x[i], y[i], plain); },
      [&](std::size_t i) {
        return call.lost(is_nan(exact_power(x[i], y[i])) ? Loss::domain : Loss::range);
      });
}

}  // namespace

const Rule product{.bound = bound_product, .linearise = linearise_product, .is_product = true};
const Rule reciprocal{bound_reciprocal, linearise_reciprocal};
const Rule power{bound_power};

}  // namespace numoracle::oracle::rules
