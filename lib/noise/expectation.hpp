// Holds what the members showed of a sample, and scores stored values against it.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "noise/cloud.hpp"

namespace numoracle::noise {

// An element's excess is the least error before the store that explains its stored value. This
// replaces each stored value with its excess, or with `unknown` if the value is not finite.
void find_excesses(Conversion store, const double* exact, std::span<double> stored);

// Both statistics are given as shares of their limits.
struct SampleScore {
  double peak = 0;
  double gain = 0;
  bool leans_inward = false;
  bool is_of_one_row = false;  // The gain is that of the row which holds `worst`.
  std::int64_t worst = 0;      // This is a position in the sample.
  bool is_sharp = false;       // Every element was judged, and closely enough to show garbage.

  double factor() const { return std::max(peak, gain); }
};

class Expectation {
 public:
  // The limits allow for the sample being the worst looking among `chances` like it.
  Expectation(const Cloud& cloud, Conversion store, double chances = 1);

  std::int64_t judged() const { return judged_; }
  const Array& exact() const { return exact_; }
  double limit_at(std::int64_t position) const { return peak_limit_ * spread_.data()[position]; }

  SampleScore score(const Array& stored) const { return score(stored, exact_, 0); }

  // Scores the values as those of a kernel that is known to drift from the exact ones to `drifted`.
  SampleScore score_after_drift(const Array& stored, const Array& drifted) const;

  bool rejects_scaled(double factor) const;

  // Gives the exact values as they would be stored after being scaled.
  Array scaled(double factor) const;

 private:
  // The gain is taken over all of the sample, and over each row that is long enough.
  struct Span {
    std::int64_t first = 0;
    std::int64_t last = 0;
    double gain_limit = 0;
  };

  // Errors count from `centres`. A gain below `least` may be given as 0, which saves time.
  SampleScore score(const Array& stored, const Array& centres, double least) const;
  void find_gain_limits(const Cloud& cloud, double chances);
  double chance_gain(const Array& excesses, const Span& span) const;

  Conversion store_;
  Array exact_;
  Array spread_;   // It is `unknown` where the test abstains.
  Array weights_;  // An error adds this many times itself to the gain.
  std::int64_t judged_ = 0;
  bool is_sharp_ = true;
  double peak_limit_ = 0;
  std::vector<Span> spans_;  // The first is the whole sample.
};

}  // namespace numoracle::noise
