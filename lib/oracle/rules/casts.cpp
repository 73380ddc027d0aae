// Conversions that a kernel must or may make, and values that it computes only once.
#include <algorithm>

#include "oracle/form.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

bool rounds_to_nearest(Rounding rounding) {
  return rounding == Rounding::nearest || rounding == Rounding::away ||
         rounding == Rounding::nearest_zero;
}

Conversion directed(Conversion conversion, Rounding rounding) {
  conversion.rounding = rounding;
  return conversion;
}

// An operand that the working format cannot hold may be converted to it first.
Value bound_narrow(const Call& call) {
  const Value& x = call.operands[0];
  const auto formula = [arithmetic = call.step.arithmetic](Interval y) {
    return arithmetic.rounded(y);
  };
  return mended(
      call, map_intervals(formula, x),
      [&](std::size_t i) { return non_finite_sum(call, x[i], {}); },
      [&](std::size_t i) { return rounded_at_edge(call, x[i]); });
}

Form linearise_narrow(const Call& call, const Value& result) {
  Form form = form_of(call.operands[0]);
  const auto error = [arithmetic = call.step.arithmetic](Interval x) {
    return arithmetic.error(x);
  };
  add_rounding(call, form, map_numbers(error, result));
  return form;
}

NUMORACLE_VECTORISED
std::size_t count_flushable(const double* lo, const double* hi, std::size_t size, double limit) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < size; ++i) {
    count += either(both(lo[i] > 0, lo[i] < limit), both(-hi[i] > 0, -hi[i] < limit)) ? 1 : 0;
  }
  return count;
}

// Under fast math a subnormal operand may be read as zero.
Value bound_flush(const Call& call) {
  const Value& x = call.operands[0];
  const Arithmetic& arithmetic = call.step.arithmetic;
  if (count_flushable(x.lo.data(), x.hi.data(), x.size(), arithmetic.flush_below) == 0) {
    return {x.lo, x.hi, x.finite};
  }
  Value result = map_intervals([arithmetic](Interval y) { return arithmetic.flushed(y); }, x);
  result.finite = x.finite;
  return result;
}

Form linearise_flush(const Call& call, const Value& /*result*/) {
  Form form = form_of(call.operands[0]);
  const auto with_error = [limit = call.step.arithmetic.flush_below](double rest, Interval x) {
    return least_magnitude(x) < limit ? rest + limit : rest;
  };
  form.rest = map_numbers(with_error, form.rest, call.operands[0]);
  return form;
}

// A tensor core drops the low bits of an f32 operand, unless the kernel has rounded them off.
Value bound_to_tf32(const Call& call) {
  const Value& x = call.operands[0];
  Value result = x;
  for (const Rounding rounding : {Rounding::zero, Rounding::nearest, Rounding::away}) {
    const Conversion conversion{Format::tf32, rounding};
    result = map_intervals([](Interval a, Interval b) { return hull(a, b); }, result,
                           Value{converted(x.lo, conversion), converted(x.hi, conversion)});
  }
  return mended(call, result, [&](std::size_t i) { return non_finite_sum(call, x[i], {}); });
}

Interval non_finite_cast(const Call& call, Interval x, Interval rounded) {
  const FormatInfo& format = info(call.node().conversion().format);
  if (is_uncertified(x)) {
    return x;
  }
  if (is_nan(x)) {
    return format.has_nan ? x : call.lost(Loss::non_finite);
  }
  if (!std::isnan(rounded.lo) && !std::isnan(rounded.hi)) {
    return rounded;
  }
  // An overflow in a format without infinities.
  const bool all_overflow = is_nan(rounded) && least_magnitude(x) > 0;
  return all_overflow && format.has_nan ? rounded : call.lost(Loss::range);
}

// Rounding is monotone, so the ends of the interval go to the ends of the result. They nearly
// always go to the same value, and then every earlier error has vanished.
Value bound_cast(const Call& call) {
  const Value& x = call.operands[0];
  const Conversion conversion = call.node().conversion();
  Value result;
  if (conversion.format == Format::boolean) {
    const auto is_not_zero = [](Interval y) {
      return Interval{least_magnitude(y) > 0 ? 1.0 : 0.0, magnitude(y) > 0 ? 1.0 : 0.0};
    };
    result = map_intervals(is_not_zero, x);
  } else if (conversion.rounding == Rounding::stochastic) {
    result.lo = converted(x.lo, directed(conversion, Rounding::down));
    result.hi = converted(x.hi, directed(conversion, Rounding::up));
  } else {
    result.lo = converted(x.lo, conversion);
    result.hi = x.is_exact() ? result.lo : converted(x.hi, conversion);
  }
  if (x.finite && all_finite(result)) {
    return result;
  }
  Value whole = Value::unset(call.size);
  for (std::size_t i = 0; i < call.size; ++i) {
    whole.set(i, non_finite_cast(call, x[i], result[i]));
  }
  return whole;
}

// After scaling by an unknown factor a value may lie anywhere between two of the format's, so even
// one that the format holds takes a whole rounding. A factor >= 1 only shrinks the floor.
struct Allowance {
  double relative = own_error;
  double absolute = 0;
  Interval range{-infinity, infinity};

  explicit Allowance(const Call& call) {
    const Conversion conversion = call.node().conversion();
    const FormatInfo& format = info(conversion.format);
    const double steps = rounds_to_nearest(conversion.rounding) ? 0.5 : 1;
    if (!call.step.arithmetic.is_ideal) {
      relative += format.is_float ? 2 * steps * unit_roundoff(conversion.format) : 0;
      absolute = steps * (format.is_float ? smallest_subnormal(conversion.format) : 1);
      range = {format.lowest, format.max};
    }
  }

  // A saturating conversion may clamp too.
  Interval bound(Interval x) const {
    const Interval rounded = widened(x, relative, absolute);
    return {smaller(rounded.lo, range.hi), larger(rounded.hi, range.lo)};
  }
};

Value bound_allow(const Call& call) {
  const Value& x = call.operands[0];
  const Allowance allowance(call);
  const bool saturates = call.node().conversion().saturate;
  const auto formula = [allowance, saturates](Interval y) {
    const Interval result = allowance.bound(y);
    const bool overflows = both(!saturates, magnitude(y) > allowance.range.hi);
    return Interval{result.lo, overflows ? infinity : result.hi};
  };
  return mended(call, map_intervals(formula, x), [&](std::size_t i) {
    const bool keeps_infinity = !saturates && info(call.node().conversion().format).has_infinity;
    return keeps_infinity || is_nan(x[i]) ? non_finite_sum(call, x[i], {})
                                          : call.lost(Loss::non_finite);
  });
}

Form linearise_allow(const Call& call, const Value& /*result*/) {
  Form form = form_of(call.operands[0]);
  const auto error = [allowance = Allowance(call)](Interval x) {
    const bool may_clamp = either(x.lo < allowance.range.lo, allowance.range.hi < x.hi);
    return may_clamp ? infinity : allowance.relative * magnitude(x) + allowance.absolute;
  };
  const Array errors = map_numbers(error, call.operands[0]);
  if (rounds_to_nearest(call.node().conversion().rounding)) {
    add_rounding(call, form, errors);
  } else {
    form.rest = sum_of(form.rest, errors);
  }
  return form;
}

// The error that a plan declares for a function of the kernel's own.
struct Declared {
  double relative = own_error;
  double absolute = 0;

  explicit Declared(const Call& call) {
    if (!call.step.arithmetic.is_ideal) {
      relative += call.node().as<ir::Approximation>().relative;
      absolute = call.node().as<ir::Approximation>().absolute;
    }
  }

  double error(double size) const { return relative * size + absolute; }
};

Value bound_approximate(const Call& call) {
  const Value& x = call.operands[0];
  const auto formula = [declared = Declared(call)](Interval y) {
    const double below = declared.error(std::abs(y.lo));
    const double above = declared.error(std::abs(y.hi));
    return Interval{smaller(y.lo - below, y.hi - above), larger(y.lo + below, y.hi + above)};
  };
  return mended(call, map_intervals(formula, x),
                [&](std::size_t i) { return non_finite_sum(call, x[i], {}); });
}

Form linearise_approximate(const Call& call, const Value& /*result*/) {
  Form form = form_of(call.operands[0]);
  const auto with_error = [declared = Declared(call)](double rest, Interval x) {
    return rest + declared.error(magnitude(x));
  };
  form.rest = map_numbers(with_error, form.rest, call.operands[0]);
  return form;
}

Value unchanged(const Call& call) {
  const Value& x = call.operands[0];
  return {x.lo, x.hi, x.finite};
}

// All that is still unnamed in the value's error gets one name. If the value is a product, a
// compiler may yet fuse its last rounding into some readers and not others, so that stays private.
Form linearise_shared(const Call& call, const Value& result) {
  Form form = shared_part(form_of(call.operands[0]));
  form.terms.push_back({call.id, 1, true, form.rest});
  const Step& source = call.operand_step(0);
  const auto last_rounding = [arithmetic = source.arithmetic,
                              fuses = source.rule->is_product](Interval x) {
    return fuses ? smaller(arithmetic.error(x), radius(x)) : 0;
  };
  form.rest = map_numbers(last_rounding, result);
  return form;
}

// What the kernel stored narrows what it can have had. A stored value that is wrong in itself tells
// nothing; its own region rejects it.
Value bound_stored(const Call& call) {
  if (call.data.outputs.empty()) {
    return unchanged(call);
  }
  const ir::Program& program = call.steps.program;
  const int output = call.node().as<ir::PortIndex>().index;
  const Conversion conversion = program.nodes[program.outputs[output].node].conversion();
  const Array seen(call.size);
  call.data.outputs[output].read(call.first, seen.span());
  const bool is_stored_as_is = call.step.never_wider && call.step.held == conversion.format;
  const Value sources = is_stored_as_is ? Value{seen, seen} : preimages(seen, conversion);
  const auto formula = [](Interval x, Interval source) {
    const bool agrees = both(source.lo <= x.hi, source.hi >= x.lo);
    return Interval{agrees ? larger(x.lo, source.lo) : x.lo,
                    agrees ? smaller(x.hi, source.hi) : x.hi};
  };
  Value result = map_intervals(formula, call.operands[0], sources);
  result.finite = all_finite(result);
  return result;
}

Interval preimage(double value, Interval neighbours, Rounding rounding) {
  if (rounds_to_nearest(rounding)) {
    return {middle({neighbours.lo, value}), middle({value, neighbours.hi})};
  }
  const bool only_down = rounding == Rounding::down || (rounding == Rounding::zero && value > 0);
  const bool only_up = rounding == Rounding::up || (rounding == Rounding::zero && value < 0);
  return {only_down ? value : neighbours.lo, only_up ? value : neighbours.hi};
}

}  // namespace

Array converted(const Array& values, Conversion conversion) {
  Array rounded(values.size());
  round_to(values.span(), rounded.span(), conversion);
  return rounded;
}

Value preimages(const Array& stored_values, Conversion conversion) {
  const FormatInfo& format = info(conversion.format);
  const Value beside = map_intervals(
      [](double x) {
        const double nudge = own_error * std::abs(x) + own_floor;
        return Interval{x - nudge, x + nudge};
      },
      stored_values);
  Value result{converted(beside.lo, directed(conversion, Rounding::down)),
               converted(beside.hi, directed(conversion, Rounding::up))};
  for (std::size_t i = 0; i < result.size(); ++i) {
    const double value = stored_values[i];
    const Interval source = preimage(value, result[i], conversion.rounding);
    // Any larger value may end up at the end of the range.
    const bool tells = std::isfinite(value) && conversion.format != Format::boolean;
    result.set(i, {tells && value > format.lowest ? source.lo : -infinity,
                   tells && value < format.max ? source.hi : infinity});
  }
  return result;
}

const Rule narrow{bound_narrow, linearise_narrow};
const Rule flush{bound_flush, linearise_flush};
const Rule to_tf32{bound_to_tf32};
const Rule cast{bound_cast};
const Rule allow{bound_allow, linearise_allow};
const Rule approximate{bound_approximate, linearise_approximate};
const Rule shared{.bound = unchanged, .linearise = linearise_shared, .flow = Flow::shared};
const Rule stored{bound_stored};

}  // namespace numoracle::oracle::rules
