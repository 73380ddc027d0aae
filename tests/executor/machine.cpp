#include "machine.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace numoracle::soundness {
namespace {

using ir::Function;
using ir::Math;

double nearest(double value, Format format) {
  return format == Format::f32 ? static_cast<float>(value) : round_to(value, Conversion{format});
}

double flushed(double value) {
  return std::abs(value) < 0x1p-126 ? std::copysign(0.0, value) : value;
}

double ulp_of(double value, Format format) {
  const FormatInfo& facts = info(format);
  return std::ldexp(1.0, std::max(std::ilogb(value), facts.min_exponent) - facts.precision + 1);
}

bool is_bounded_by_one(Function function) {
  return function == Function::tanh || function == Function::erf || function == Function::sin ||
         function == Function::cos;
}

}  // namespace

bool holds(Format wide, Format narrow) {
  return info(narrow).is_float && info(wide).precision >= info(narrow).precision &&
         info(wide).min_exponent <= info(narrow).min_exponent;
}

Machine::Machine(const oracle::Profile& profile, std::uint64_t seed, Fault committed, Conduct kept)
    : random(seed),
      fault(committed),
      conduct(kept),
      profile_(profile),
      seed_(seed),
      width_(random.pick({Width::working, Width::working, Width::mixed, Width::adversarial})),
      flush_rate_(random.pick({0.0, 0.5, 1.0})),
      fuse_rate_(random.pick({0.0, 0.5, 0.5, 1.0})),
      steadiness_(random.pick({0.0, 1.0, 1.0})) {}

void Machine::enter(const ir::Node& node, bool takes_f64) {
  format_ = node.precision;
  // A comparison has no working format, and works in that of its operands. f64 never flushes.
  math_ = takes_f64 && !info(format_).is_float ? Math::precise : node.math;
  direction_ = random.sign();
}

double Machine::direction() {
  return random.chance(steadiness_) ? direction_ : random.pick({-1.0, 0.0, 1.0});
}

bool Machine::may_flush() const {
  const bool is_granted = is_atomic_ || (math_ == Math::fast && profile_.fast_math_flushes);
  return fault == Fault::flush_without_fast_math || (is_granted && format_ != Format::f64);
}

double Machine::read(double operand, bool flushes) {
  return flushes && std::abs(operand) < 0x1p-126 && random.chance(flush_rate_) ? flushed(operand)
                                                                               : operand;
}

double Machine::round(double exact) {
  if (!info(format_).is_float) {
    return exact;
  }
  if (fault == Fault::truncating_arithmetic) {
    return round_to(exact, Conversion{format_, Rounding::zero});
  }
  // Narrow formats are often computed in f32 and then converted, which rounds twice.
  const bool through_f32 = format_ != Format::f64 && format_ != Format::f32 && random.chance(0.5);
  const double wide = through_f32 ? nearest(exact, Format::f32) : exact;
  const double narrow = nearest(wide, format_);
  if (width_ == Width::mixed || (width_ == Width::adversarial && conduct == Conduct::blind)) {
    return read(random.chance(0.5) ? wide : narrow);
  }
  if (width_ == Width::adversarial) {
    return read((wide - narrow) * direction() > 0 ? wide : narrow);
  }
  return read(narrow);
}

double Machine::narrow(double operand) {
  const bool converts = info(format_).is_float && (width_ == Width::working || random.chance(0.5));
  return converts ? nearest(operand, format_) : operand;
}

double Machine::literal(double exact) {
  return narrow(exact);
}

double Machine::add(const Addend& a, const Addend& b) {
  if ((a.is_product || b.is_product) && random.chance(fuse_rate_)) {
    const bool first = a.is_product && (!b.is_product || random.chance(0.5));
    return first ? contracted(a, b.value) : contracted(b, a.value);
  }
  return add(a.value, b.value);
}

double Machine::contracted(const Addend& product, double other) {
  const double left = read(product.left, product.flushes);
  const double right = read(product.right, product.flushes);
  return round(std::fma(left, right, read(other)));
}

double Machine::fma(double a, double b, double c) {
  a = read(a);
  b = read(b);
  return round(std::fma(a, b, read(c)));
}

// Returns the value of the library's format that is farthest from `real` within the listed error.
double Machine::at_limit(std::string_view function, double x, double real) {
  if (format_ == Format::f64 || !std::isfinite(real) || !std::isfinite(x)) {
    return round(real);
  }
  Format library = Format::f32;
  oracle::FunctionError error = oracle::listed_error(profile_, function, library, math_);
  if (format_ != Format::f32 && nearest(x, format_) == x && random.chance(0.5)) {
    const oracle::FunctionError native = oracle::listed_error(profile_, function, format_, math_);
    if (native != oracle::FunctionError{}) {
      library = format_;
      error = native;
    }
  }
  const double absolute = error.absolute + error.absolute_per_unit * std::abs(x);
  if (absolute == 0 && (real == 0 || (x == 0 && conduct == Conduct::blind))) {
    return real;
  }
  const double unfloored_ulp =
      std::ldexp(1.0, std::ilogb(real == 0 ? 0x1p-1000 : real) - info(library).precision + 1);
  double bound = error.ulp * ulp_of(real, library) +
                 error.ulp_per_unit * std::abs(x) * unfloored_ulp +
                 error.relative * std::abs(real) + absolute;
  bound *= fault == Fault::sloppy_library ? 3 : 1 - 0x1p-20;  // `real` is itself rounded.
  const double side = direction();
  double result =
      round_to(real + side * bound, Conversion{library, side > 0 ? Rounding::down : Rounding::up});
  // No library gets a sign wrong, unless its error is an absolute one.
  if (side == 0 || !(std::abs(result - real) <= bound) ||
      (absolute == 0 && (result < 0) != (real < 0))) {
    result = nearest(real, library);
  }
  return round(result);
}

double Machine::quotient(double a, double b) {
  a = read(a);
  b = read(b);
  // Dividing by a power of two only changes the exponent.
  int exponent = 0;
  return std::abs(std::frexp(b, &exponent)) == 0.5 ? round(a / b) : at_limit("divide", b, a / b);
}

double Machine::divide(double a, double b) {
  return random.chance(0.5) ? quotient(a, b) : multiply(a, reciprocal(b));
}

// CUDA documents the results of `pow` on infinities and NaN as exact values.
double Machine::precise_power(double base, double exponent) {
  base = read(base);
  exponent = read(exponent);
  const double real = std::pow(base, exponent);
  return std::isfinite(exponent) ? at_limit("power", base, real) : real;
}

// A fast kernel must still give the result of `pow` for a finite base that has no logarithm.
double Machine::power(double base, double exponent) {
  const bool is_special = !std::isfinite(base) || !std::isfinite(exponent);
  if (math_ == Math::fast && (is_special || base >= 0x1p-126) && random.chance(0.5)) {
    return exp2(multiply(exponent, call(Function::log2, base)));
  }
  return precise_power(base, exponent);
}

double Machine::exp2(double x) {
  return call(Function::exp2, x);
}

double Machine::exp_either_way(double x) {
  return random.chance(0.5) ? call(Function::exp, x)
                            : exp2(multiply(x, literal(std::numbers::log2e)));
}

double Machine::call(Function function, double x) {
  x = read(x);
  if (function == Function::rsqrt && random.chance(0.5)) {
    return reciprocal(call(Function::sqrt, x));
  }
  if (function == Function::sigmoid) {
    // The second form overflows for large x, so kernels keep it for the negative side.
    if (x > 0 || random.chance(0.5)) {
      return reciprocal(add(1, exp_either_way(-x)));
    }
    const double grown = exp_either_way(x);
    return divide(grown, add(1, grown));
  }
  if (function == Function::softplus) {
    if (x < 8 && random.chance(0.5)) {
      return call(Function::log1p, call(Function::exp, x));
    }
    return add(std::max(x, 0.0), call(Function::log1p, call(Function::exp, -std::abs(x))));
  }
  const std::string_view name = traits_of(function).name;
  const double result = at_limit(name, x, traits_of(function).value(x));
  return is_bounded_by_one(function) ? std::clamp(result, -1.0, 1.0) : result;
}

double Machine::convert(double value, Conversion conversion) const {
  Random fixed(seed_ ^ std::bit_cast<std::uint64_t>(value));
  if (may_flush() && fixed.chance(flush_rate_)) {
    value = flushed(value);
  }
  if (conversion.rounding == Rounding::stochastic) {
    conversion.rounding = fixed.pick({Rounding::up, Rounding::down});
  }
  return round_to(value, conversion);
}

}  // namespace numoracle::soundness
