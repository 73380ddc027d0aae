// Bounds the product of a row, and of each of its prefixes.
#include <algorithm>

#include "calculus/products.hpp"
#include "oracle/rules/rules.hpp"

namespace numoracle::oracle::rules {
namespace {

// This is what the rule for a product needs to know of the factors so far.
class RunningProduct {
 public:
  // In a scan, every partial product is that of a run of neighbours.
  RunningProduct(const Call& call, bool is_scan)
      : arithmetic_(call.step.arithmetic), origin_(call.origin()), is_scan_(is_scan) {}

  void multiply(Interval x) {
    ++count_;
    missing_ = first_without_ends(missing_, x);
    has_infinity_ = has_infinity_ || !is_finite(x);
    exact_ = exact_product(exact_, x);
    any_factors_ = partial_products(any_factors_, x);
    last_runs_ = {smaller(last_runs_.lo, 1) * least_magnitude(x),
                  larger(last_runs_.hi, 1) * magnitude(x)};
    any_run_ = hull(any_run_, last_runs_);
  }

  Interval bound() const {
    if (has_infinity_) {
      return has_ends(missing_) ? origin_.lost(Loss::non_finite) : missing_;
    }
    const int factors = std::max(count_, 1);
    const ProductRule rule(arithmetic_, factors, factors - 1, 0);
    // Once a run underflows, the others no longer bound what may magnify its error.
    const bool stays_normal = any_run_.lo >= arithmetic_.normal * (1 + 2 * rule.relative);
    const Interval result = rule(exact_, is_scan_ && stays_normal ? any_run_ : any_factors_);
    return is_within(result, arithmetic_.max) ? result : origin_.lost(Loss::range);
  }

 private:
  Arithmetic arithmetic_;
  Origin origin_;
  bool is_scan_;
  int count_ = 0;
  Interval missing_;
  bool has_infinity_ = false;  // A factor without ends counts as one too.
  Interval exact_{1, 1};
  // These three give the least and the greatest magnitude of the product of some factors.
  Interval any_factors_{1, 1};
  Interval last_runs_{1, 1};  // These runs end with the latest factor.
  Interval any_run_{1, 1};
};

Bounds bound_prod(const Call& call) {
  return each_element(call.size, [&](std::size_t i) {
    RunningProduct running(call, false);
    for (std::int64_t k = 0; k < call.step.row; ++k) {
      running.multiply(call.operands[0][i * call.step.row + k]);
    }
    return running.bound();
  });
}

Bounds bound_cumprod(const Call& call) {
  RunningProduct running(call, true);
  return each_element(call.size, [&](std::size_t i) {
    if (i % call.step.row == 0) {
      running = {call, true};
    }
    running.multiply(call.operands[0][i]);
    return running.bound();
  });
}

}  // namespace

const Rule prod{bound_prod};
const Rule cumprod{bound_cumprod};

}  // namespace numoracle::oracle::rules
