// The oracle's own arithmetic, against MPFR at 400 bits.
#include <fmt/core.h>
#include <mpfr.h>

#include "calculus/exponential.hpp"
#include "example.hpp"
#include "oracle/evaluation.hpp"
#include "oracle/form.hpp"
#include "testing.hpp"

namespace numoracle::oracle::test {
namespace {

using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

class Real {
 public:
  Real(double value = 0) {
    mpfr_init2(value_, 400);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  Real(const Real& other) : Real() { mpfr_set(value_, other.value_, MPFR_RNDN); }
  Real& operator=(Real other) {
    mpfr_swap(value_, other.value_);
    return *this;
  }
  ~Real() { mpfr_clear(value_); }

  Real apply(Unary function) const {
    Real result;
    function(result.value_, value_, MPFR_RNDN);
    return result;
  }

  Real apply(Binary operation, const Real& other) const {
    Real result;
    operation(result.value_, value_, other.value_, MPFR_RNDN);
    return result;
  }

  double rounded() const { return mpfr_get_d(value_, MPFR_RNDN); }
  bool is_in(Interval x) const {
    return x.lo <= x.hi && mpfr_cmp_d(value_, x.lo) >= 0 && mpfr_cmp_d(value_, x.hi) <= 0;
  }

  friend Real operator+(const Real& a, const Real& b) { return a.apply(mpfr_add, b); }
  friend Real operator-(const Real& a, const Real& b) { return a.apply(mpfr_sub, b); }
  friend Real operator*(const Real& a, const Real& b) { return a.apply(mpfr_mul, b); }
  friend Real operator/(const Real& a, const Real& b) { return a.apply(mpfr_div, b); }

 private:
  mpfr_t value_;
};

struct Function {
  const char* formula;  // Of t.
  std::function<Real(const Real&)> value;
  Interval arguments;
};

std::vector<Function> functions() {
  const auto of = [](Unary function) {
    return [function](const Real& x) { return x.apply(function); };
  };
  return {
      {"exp(t)", of(mpfr_exp), {-80, 80}},
      {"exp2(t)", of(mpfr_exp2), {-100, 100}},
      {"expm1(t)", of(mpfr_expm1), {-3, 3}},
      {"log(t)", of(mpfr_log), {0.2, 9}},
      {"log2(t)", of(mpfr_log2), {0.2, 9}},
      {"log1p(t)", of(mpfr_log1p), {-0.8, 3}},
      {"sqrt(t)", of(mpfr_sqrt), {0.2, 90}},
      {"rsqrt(t)", of(mpfr_rec_sqrt), {0.2, 90}},
      {"tanh(t)", of(mpfr_tanh), {-9, 9}},
      {"erf(t)", of(mpfr_erf), {-4, 4}},
      {"sin(t)", of(mpfr_sin), {-10, 10}},
      {"cos(t)", of(mpfr_cos), {-10, 10}},
      {"sigmoid(t)", [](const Real& x) { return 1 / (1 + (0 - x).apply(mpfr_exp)); }, {-40, 40}},
      {"softplus(t)", [](const Real& x) { return x.apply(mpfr_exp).apply(mpfr_log1p); }, {-40, 40}},
      {"1 / t", [](const Real& x) { return 1 / x; }, {0.2, 9}},
      {"t ** 3", [](const Real& x) { return x * x * x; }, {-3, 3}},
      {"t ** 2.5", [](const Real& x) { return x.apply(mpfr_pow, 2.5); }, {0.2, 9}},
  };
}

constexpr std::size_t points = 100;

Numbers spread_over(Interval range) {
  return generated(
      points, [=](double i) { return range.lo + (range.hi - range.lo) * (i + 0.37) / points; });
}

// With every node ideal, all that is left of a region is the oracle's own error.
Bounds ideal_value(const Example& example) {
  std::vector<ir::NodeId> all(example.program.nodes.size());
  for (std::size_t id = 0; id < all.size(); ++id) {
    all[id] = static_cast<ir::NodeId>(id);
  }
  const Steps steps = lower(example.program, example.options, all);
  const Data data{ordered_inputs(example.program, example.inputs)};
  return Evaluation(steps, data).regions_around(0, 0, points).unrounded;
}

TEST_CASE("the vectorised exponential is within half of the oracle's own error") {
  double worst = 0;
  for (const double x : generated(20000, [](double i) { return -708 + i * 0.0708491; })) {
    const Real exact = Real(x).apply(mpfr_exp);
    worst = std::max(worst, std::abs(((exponential(x) - exact) / exact).rounded()));
  }
  CHECK(worst <= own_error / 2);
  CHECK(exponential(-infinity) == 0);
  CHECK(exponential(710) == infinity);
  CHECK(std::isnan(exponential(not_a_number)));
}

TEST_CASE("the oracle's own error covers each function's real value, and little else") {
  for (const Function& function : functions()) {
    INFO(function.formula);
    const Numbers x = spread_over(function.arguments);
    const Bounds value = ideal_value(Example(
        fmt::format("input t: f64[100]\nprecision f64\noutput y: f64[100] = {}", function.formula),
        {{"t", x}}));
    for (std::size_t i = 0; i < points; ++i) {
      INFO(x[i]);
      REQUIRE(function.value(x[i]).is_in(value[i]));
      REQUIRE(radius(value[i]) <= 1e-13 * magnitude(value[i]));
    }
  }
}

TEST_CASE(
    "a function's range and its linear form hold its real value for any error of its operand") {
  for (const Function& function : functions()) {
    for (const double error : {0x1p-20, 0x1p-3}) {
      INFO(function.formula << " within " << error);
      const Numbers x = spread_over(function.arguments);
      const Example example(fmt::format("input x: f64[100]\nprecision f64\n"
                                        "t = shared(approximate(x, absolute={}))\n"
                                        "output y: f64[100] = {}",
                                        error, function.formula),
                            {{"x", x}});
      const Steps steps = lower(example.program, example.options);
      const Data data{ordered_inputs(example.program, example.inputs)};
      const Bounds value = Evaluation(steps, data).regions_around(0, 0, points).unrounded;
      for (std::size_t i = 0; i < points; ++i) {
        for (const double epsilon : {-1.0, -0.3, 0.0, 0.6, 1.0}) {
          const Real exact = function.value(Real(x[i]) + epsilon * error);
          REQUIRE(exact.is_in(value[i]));
          if (value.form) {
            // The shared error also names the oracle's own, which is far smaller.
            const double slope = value.form->terms.at(0).coefficient[i];
            const double reach = value.form->rest[i] + 1e-13 / error * std::abs(slope);
            const Real off = exact - value.form->centre[i] - Real(slope) * epsilon;
            REQUIRE(off.is_in({-reach, reach}));
          }
        }
      }
    }
  }
}

TEST_CASE("reductions cover their real value, also after cancellation") {
  constexpr double count = 700;
  Numbers x = noise(700, 3, 1, 1e6);
  const Numbers w = noise(700, 4);
  Real total;
  Real dot;
  Real exponentials;
  for (std::size_t i = 0; i < x.size(); ++i) {
    total = total + x[i];
    dot = dot + Real(x[i]) * w[i];
    exponentials = exponentials + (Real(x[i]) - 1e6).apply(mpfr_exp);
  }
  Real squares;
  for (const double value : x) {
    squares = squares + (value - total / count) * (value - total / count);
  }
  const std::pair<const char*, Real> cases[] = {
      {"sum(x) - 7e8", total - 7e8},
      {"cumsum(x)[699:] - 7e8", total - 7e8},
      {"var(x)", squares / count},
      {"sum((x - shared(sum(x) / 700)) ** 2)", squares},
      {"logsumexp(x) - 1e6", exponentials.apply(mpfr_log)},
      {"softmax(x)[:1]", (Real(x[0]) - 1e6).apply(mpfr_exp) / exponentials},
      {"matmul(x[None, :], w[:, None])[0]", dot},
  };
  for (const auto& [formula, exact] : cases) {
    INFO(formula);
    const Bounds value = ideal_value(Example(
        fmt::format("input x: f64[700]\ninput w: f64[700]\nprecision f64\noutput y: f64[1] = {}",
                    formula),
        {{"x", x}, {"w", w}}));
    CHECK(exact.is_in(value[0]));
    CHECK(radius(value[0]) < 1e-3);
  }
}

}  // namespace
}  // namespace numoracle::oracle::test
