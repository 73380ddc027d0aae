// This is what the oracle knows of one tile of a tensor, and the vectorised loops that make it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "calculus/interval.hpp"
#include "support/vectorised.hpp"

namespace numoracle::oracle {

// The oracle applies the calculus to whole tensors, and so speaks its language throughout.
using namespace calculus;

// This is a run of f64 values. Copies share their storage, which is written only by whoever made
// it.
class Doubles {
 public:
  Doubles() = default;
  explicit Doubles(std::size_t size);  // The values are left unset.
  Doubles(std::size_t size, double value);

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  double* data() const { return data_.get(); }
  double& operator[](std::size_t i) const { return data_.get()[i]; }
  std::span<double> span() const { return {data(), size_}; }

  Doubles slice(std::size_t first, std::size_t size) const;

 private:
  std::shared_ptr<double> data_;
  std::size_t size_ = 0;
};

struct Form;

struct Bounds {
  Doubles lo;
  Doubles hi;              // This shares the storage of `lo` if every element is one known number.
  bool finite = true;      // If true, every interval is finite. If false, some may not be.
  std::int64_t first = 0;  // Element 0 has this row-major position in its tensor.
  std::shared_ptr<const Form> form;  // There is a form only where errors can cancel.

  static Bounds unset(std::size_t size) { return {Doubles(size), Doubles(size)}; }
  static Bounds exactly(const Doubles& numbers);

  std::size_t size() const { return lo.size(); }
  bool is_exact() const { return lo.data() == hi.data(); }
  Interval operator[](std::size_t i) const { return {lo[i], hi[i]}; }

  void set(std::size_t i, Interval x) {
    lo[i] = x.lo;
    hi[i] = x.hi;
    finite = finite && is_finite(x);
  }

  // The slice has no form.
  Bounds slice(std::size_t start, std::size_t count) const;
};

// Tells whether every interval lies within ±limit.
bool all_within(const Bounds& value, double limit);
bool all_finite(const Bounds& value);

namespace loops {

struct Intervals {
  const double* lo;
  const double* hi;
  Interval operator[](std::size_t i) const { return {lo[i], hi[i]}; }
};

inline Intervals source(const Bounds& value) {
  return {value.lo.data(), value.hi.data()};
}

inline const double* source(const Doubles& array) {
  return array.data();
}

template <typename Formula, typename... Sources>
NUMORACLE_VECTORISED [[gnu::flatten]] void intervals(std::size_t size, double* __restrict lo,
                                                     double* __restrict hi, const Formula formula,
                                                     const Sources... sources) {
  for (std::size_t i = 0; i < size; ++i) {
    const Interval result = formula(sources[i]...);
    lo[i] = result.lo;
    hi[i] = result.hi;
  }
}

template <typename Formula, typename... Sources>
NUMORACLE_VECTORISED [[gnu::flatten]] void numbers(std::size_t size, double* __restrict results,
                                                   const Formula formula,
                                                   const Sources... sources) {
  for (std::size_t i = 0; i < size; ++i) {
    results[i] = formula(sources[i]...);
  }
}

}  // namespace loops

// These two apply a formula element by element. It gets an Interval from each Bounds operand, and a
// number from each Doubles. The formula should capture by value and not branch, or the loop will
// not vectorise.
template <typename Formula, typename First, typename... Others>
Bounds map_intervals(Formula formula, const First& first, const Others&... others) {
  Bounds result = Bounds::unset(first.size());
  loops::intervals(first.size(), result.lo.data(), result.hi.data(), formula, loops::source(first),
                   loops::source(others)...);
  return result;
}

template <typename Formula, typename First, typename... Others>
Doubles map_numbers(Formula formula, const First& first, const Others&... others) {
  Doubles result(first.size());
  loops::numbers(first.size(), result.data(), formula, loops::source(first),
                 loops::source(others)...);
  return result;
}

// Calls bound(i) for each element in order. This is for rules that branch or read whole rows.
template <typename Bound>
Bounds each_element(std::size_t size, Bound bound) {
  Bounds result = Bounds::unset(size);
  for (std::size_t i = 0; i < size; ++i) {
    result.set(i, bound(i));
  }
  return result;
}

}  // namespace numoracle::oracle
