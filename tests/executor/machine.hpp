// Does scalar arithmetic as some conforming kernel might. It is written from the liberties that
// docs/language.md lists and from the device profile, and shares no rule with the oracle.
#pragma once

#include <cmath>
#include <string_view>

#include "oracle/profile.hpp"
#include "random.hpp"

namespace numoracle::soundness {

// No conforming kernel does these things. Each shows that the harness can fail.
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
  maybe_scaled,
  update_lost,
};

// Regions hold for any kernel. The noise test assumes a blind one, whose orders and whose choices
// of width do not follow the data, and whose exponential of zero is exactly 1.
enum class Conduct { any, blind };

// An addend is a value that an addition may take as the exact product of two factors.
struct Addend {
  double value = 0;
  bool is_product = false;
  double left = 0;
  double right = 0;
  bool flushes = false;  // The math mode of the product says whether its factors may be flushed.
};

class Machine {
 public:
  Machine(const oracle::Profile& profile, std::uint64_t seed, Fault committed,
          Conduct kept = Conduct::any);

  Random random;
  const Fault fault;
  const Conduct conduct;

  const oracle::Profile& profile() const { return profile_; }

  // Takes a node's format and math mode, and a direction in which to push its errors.
  void enter(const ir::Node& node, bool takes_f64);
  Format format() const { return format_; }
  void set_format(Format format) { format_ = format; }
  // An atomic addition may flush subnormals in either math mode.
  void set_atomic(bool is_atomic) { is_atomic_ = is_atomic; }

  // Rounds to the working format or a wider one.
  double round(double exact);
  // Gives an operand as an operation reads it: perhaps flushed.
  double read(double operand) {
    return std::abs(operand) < 0x1p-126 ? read(operand, may_flush()) : operand;
  }
  // May convert a value that was made in a wider format to the working one.
  double narrow(double operand);
  double literal(double exact);

  double add(double a, double b) { return round(read(a) + read(b)); }
  double add(const Addend& a, const Addend& b);
  double multiply(double a, double b) { return round(read(a) * read(b)); }
  Addend product(double a, double b) { return {multiply(a, b), true, a, b, may_flush()}; }
  double fma(double a, double b, double c);
  double reciprocal(double x) { return quotient(1, x); }
  double divide(double a, double b);
  double precise_power(double base, double exponent);
  // Under fast math this may be exp2(y · log2(x)).
  double power(double base, double exponent);
  double call(ir::Function function, double x);
  // Computes e^x, perhaps as exp2(x · log2(e)).
  double exp_either_way(double x);
  double exp2(double x);

  // Equal values convert alike throughout one run, as they do in a kernel.
  double convert(double value, Conversion conversion) const;

  // Returns which way the next error goes: +1, -1 or 0.
  double direction();

 private:
  enum class Width { working, mixed, adversarial };

  double quotient(double a, double b);
  double at_limit(std::string_view function, double x, double real);
  bool may_flush() const;
  double read(double operand, bool flushes);
  double contracted(const Addend& product, double other);

  const oracle::Profile& profile_;
  std::uint64_t seed_;
  Width width_;
  double flush_rate_;
  double fuse_rate_;
  double steadiness_;  // An error follows its node's direction with this chance.

  Format format_ = Format::f32;
  ir::Math math_ = ir::Math::precise;
  double direction_ = 1;
  bool is_atomic_ = false;
};

// Tells whether every value of `narrow` is one of `wide`.
bool holds(Format wide, Format narrow);

}  // namespace numoracle::soundness
