// Where the members run on a sample, the screen compares every element with its exact value, which
// costs far less. It rejects nothing, but finds the rows on which the members should run too.
#pragma once

#include <cstdint>
#include <vector>

#include "noise/ensemble.hpp"

namespace numoracle::noise {

struct Screening {
  // These are the positions of the largest errors, each in another row, that are far larger than
  // any in the sample. The largest comes first.
  std::vector<std::int64_t> suspects;
  // This is the largest excess, as a share of its value plus the typical value of its row. It is
  // infinite if some value is not finite.
  double largest = 0;
};

class Screen {
 public:
  explicit Screen(const Ensemble& ensemble);

  // `stored` is the unpacked output, and `sample` is the part of it that the members have judged.
  Screening run(const Tensor& stored, const Picks& sample) const;

 private:
  Conversion store_;
  Array exact_;
  std::int64_t row_length_;
  std::vector<double> typical_;  // This has the root mean square of each row.
};

}  // namespace numoracle::noise
