// Scalar arithmetic as some conforming kernel might do it. It is written from the liberties that
// docs/language.md lists and from the device profile, and shares no rule with the oracle.
#pragma once

#include <string_view>

#include "oracle/profile.hpp"
#include "random.hpp"

namespace numoracle::soundness {

// What no conforming kernel does. Each shows that the harness can fail.
enum class Fault {
  none,
  truncating_arithmetic,
  sloppy_library,
  narrow_accumulator,
  depth_ignored,
  cast_skipped,
  flush_without_fast_math,
  shared_recomputed,
  one_pass_variance,
  tensor_core_unasked,
};

// A value that an addition may take as the exact product of two factors.
struct Addend {
  double value = 0;
  bool is_product = false;
  double left = 0;
  double right = 0;
};

class Machine {
 public:
  Machine(const oracle::Profile& profile, std::uint64_t seed, Fault committed);

  Random random;
  const Fault fault;

  const oracle::Profile& profile() const { return profile_; }

  // Takes the plan of a node, and a direction in which to push its errors.
  void enter(const ir::Node& node, bool takes_f64);
  Format format() const { return format_; }
  void set_format(Format format) { format_ = format; }

  // To the working format or a wider one.
  double round(double exact);
  // As an operation reads it: perhaps flushed.
  double read(double operand);
  // A value that was made in a wider format, perhaps converted to the working one.
  double narrow(double operand);
  double literal(double exact);

  double add(double a, double b) { return round(read(a) + read(b)); }
  double add(const Addend& a, const Addend& b);
  double multiply(double a, double b) { return round(read(a) * read(b)); }
  Addend product(double a, double b) { return {multiply(a, b), true, a, b}; }
  double fma(double a, double b, double c);
  double reciprocal(double x) { return quotient(1, x); }
  double divide(double a, double b);
  double power(double base, double exponent);
  double call(ir::Function function, double x);
  // e^x, perhaps as exp2(x · log2(e)).
  double exp_either_way(double x);
  double exp2(double x);

  // The same for equal values throughout one run, as a conversion is in a kernel.
  double convert(double value, Conversion conversion) const;

  // +1, -1 or 0: which way the next error goes.
  double direction();

 private:
  enum class Width { working, mixed, adversarial };

  double quotient(double a, double b);
  double at_limit(std::string_view function, double x, double real);
  bool may_flush() const;

  const oracle::Profile& profile_;
  std::uint64_t seed_;
  Width width_;
  double flush_rate_;
  double fuse_rate_;
  double steadiness_;  // The chance that an error follows its node's direction.

  Format format_ = Format::f32;
  ir::Math math_ = ir::Math::precise;
  double direction_ = 1;
};

// Whether every value of `narrow` is one of `wide`.
bool holds(Format wide, Format narrow);

}  // namespace numoracle::soundness
