// Sums of two, and the operations that pick a value without rounding it.
#include "oracle/form.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

Interval negated(Interval x) {
  return {-x.hi, -x.lo};
}

// The result has one value only if f64 adds exactly, which is when both subtractions undo it.
Interval exact_sum(Interval a, Interval b) {
  const Interval sum{a.lo + b.lo, a.hi + b.hi};
  const bool are_known = both(a.lo == a.hi, b.lo == b.hi);
  const bool is_exact = both(are_known, both(sum.lo - a.lo == b.lo, sum.lo - b.lo == a.lo));
  const double slack = is_exact ? 0 : 0x1p-52;
  return {sum.lo - slack * std::abs(sum.lo), sum.hi + slack * std::abs(sum.hi)};
}

template <bool subtracts>
Value bound_addition(const Call& call) {
  const Value& a = call.operands[0];
  Value b = call.operands[1];
  if (subtracts) {
    std::swap(b.lo, b.hi);
  }
  const double sign = subtracts ? -1 : 1;
  const auto formula = [sign, arithmetic = call.step.arithmetic](Interval x, Interval y) {
    return arithmetic.rounded(exact_sum(x, {sign * y.lo, sign * y.hi}));
  };
  const auto term = [&](std::size_t i) { return Interval{sign * b.lo[i], sign * b.hi[i]}; };
  return mended(
      call, map_intervals(formula, a, b),
      [&](std::size_t i) { return non_finite_sum(call, a[i], term(i)); },
      [&](std::size_t i) { return rounded_at_edge(call, exact_sum(a[i], term(i))); });
}

Form negated_form(const Value& value) {
  const Form x = form_of(value);
  Form form = scaled(x, Array(value.size(), -1));
  form.centre = map_numbers([](double centre) { return -centre; }, x.centre);
  return form;
}

template <bool subtracts>
Form linearise_addition(const Call& call, const Value& result) {
  const Form a = form_of(call.operands[0]);
  const Form b = subtracts ? negated_form(call.operands[1]) : form_of(call.operands[1]);
  Form form = joined(a, b);
  form.centre = sum_of(a.centre, b.centre);
  const auto error = [arithmetic = call.step.arithmetic](Interval x) {
    return arithmetic.error(x);
  };
  add_rounding(call, form, map_numbers(error, result));
  return form;
}

// For formulas that hold on infinities too. `with_nan` is the result if an operand is NaN.
Value picked(const Call& call, Value result, Interval with_nan) {
  const Value& a = call.operands.front();
  const Value& b = call.operands.back();
  if (a.finite && b.finite) {
    return result;
  }
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (is_uncertified(a[i]) || is_uncertified(b[i])) {
      result.set(i, is_uncertified(a[i]) ? a[i] : b[i]);
    } else if (is_nan(a[i]) || is_nan(b[i])) {
      result.set(i, with_nan);
    }
  }
  result.finite = all_finite(result);
  return result;
}

template <typename Formula>
Value pick_one(const Call& call, Formula formula,
               Interval with_nan = {not_a_number, not_a_number}) {
  return picked(call, map_intervals(formula, call.operands[0]), with_nan);
}

template <typename Formula>
Value pick_two(const Call& call, Formula formula, Interval with_nan) {
  return picked(call, map_intervals(formula, call.operands[0], call.operands[1]), with_nan);
}

Value bound_negate(const Call& call) {
  return pick_one(call, [](Interval x) { return negated(x); });
}

Form linearise_negate(const Call& call, const Value& /*result*/) {
  return negated_form(call.operands[0]);
}

Value bound_abs(const Call& call) {
  return pick_one(call, [](Interval x) { return Interval{least_magnitude(x), magnitude(x)}; });
}

Value bound_floor(const Call& call) {
  return pick_one(call, [](Interval x) { return Interval{std::floor(x.lo), std::floor(x.hi)}; });
}

// fminf and fmaxf drop a NaN and PyTorch keeps it, so either may happen.
Value bound_minimum(const Call& call) {
  const auto formula = [](Interval a, Interval b) {
    return Interval{smaller(a.lo, b.lo), smaller(a.hi, b.hi)};
  };
  return pick_two(call, formula, call.lost(Loss::non_finite));
}

Value bound_maximum(const Call& call) {
  const auto formula = [](Interval a, Interval b) {
    return Interval{larger(a.lo, b.lo), larger(a.hi, b.hi)};
  };
  return pick_two(call, formula, call.lost(Loss::non_finite));
}

// A truth value is [0, 1] where the kernel may find either.
Interval truth(bool surely, bool possibly) {
  return {surely ? 1.0 : 0.0, possibly ? 1.0 : 0.0};
}

Value bound_less(const Call& call) {
  return pick_two(call, [](Interval a, Interval b) { return truth(a.hi < b.lo, a.lo < b.hi); }, {});
}

Value bound_less_equal(const Call& call) {
  return pick_two(call, [](Interval a, Interval b) { return truth(a.hi <= b.lo, a.lo <= b.hi); },
                  {});
}

Value bound_equal(const Call& call) {
  const auto formula = [](Interval a, Interval b) {
    return truth(both(a.hi <= b.lo, b.hi <= a.lo), both(a.lo <= b.hi, b.lo <= a.hi));
  };
  return pick_two(call, formula, {});
}

Value bound_not(const Call& call) {
  return pick_one(call, [](Interval x) { return Interval{1 - x.hi, 1 - x.lo}; });
}

Interval either_without_interval(const Call& call, Interval a, Interval b) {
  if (is_uncertified(a) || (is_nan(a) && is_nan(b))) {
    return a;
  }
  return is_uncertified(b) ? b : call.lost(Loss::non_finite);
}

// The branch not taken does not matter, even if it has no certificate.
Value bound_where(const Call& call) {
  const Value& condition = call.operands[0];
  const Value& a = call.operands[1];
  const Value& b = call.operands[2];
  const auto formula = [](Interval truth_value, Interval then, Interval otherwise) {
    const Interval any = hull(then, otherwise);
    const bool surely = truth_value.lo != 0;
    const bool never = truth_value.hi == 0;
    return Interval{surely ? then.lo : (never ? otherwise.lo : any.lo),
                    surely ? then.hi : (never ? otherwise.hi : any.hi)};
  };
  Value result = map_intervals(formula, condition, a, b);
  if (condition.finite && a.finite && b.finite) {
    return result;
  }
  for (std::size_t i = 0; i < result.size(); ++i) {
    if (is_uncertified(condition[i])) {
      result.set(i, condition[i]);
    } else if (condition.lo[i] < condition.hi[i] && (std::isnan(a.lo[i]) || std::isnan(b.lo[i]))) {
      result.set(i, either_without_interval(call, a[i], b[i]));
    }
  }
  result.finite = all_finite(result);
  return result;
}

}  // namespace

const Rule add{.bound = bound_addition<false>,
               .linearise = linearise_addition<false>,
               .is_computed_once = true};
const Rule subtract{
    .bound = bound_addition<true>, .linearise = linearise_addition<true>, .is_computed_once = true};
const Rule negate{bound_negate, linearise_negate};
const Rule abs{bound_abs};
const Rule floor{bound_floor};
const Rule minimum{bound_minimum};
const Rule maximum{bound_maximum};
const Rule less{bound_less};
const Rule less_equal{bound_less_equal};
const Rule equal{bound_equal};
const Rule logical_not{bound_not};
const Rule where{bound_where};

}  // namespace numoracle::oracle::rules
