// What the original gives on one input, and so what it means for another build to differ.
#pragma once

#include <vector>

#include "campaign/cases.hpp"

namespace numoracle::campaign {

class Spread {
 public:
  void add(const RunOutputs& original);

  // Whether the original has given more than one result, as with atomics.
  bool varies() const { return samples_.size() > 1; }

  // Whether some output is further from every run of the original, in the 2-norm, than any two of
  // those are from each other. An output that never varied must keep its bits.
  bool differs(const RunOutputs& outputs) const;

 private:
  std::vector<RunOutputs> samples_;          // They are distinct, and own their bytes.
  std::map<std::string, double> diameters_;  // Each output that varied has one, squared.
};

}  // namespace numoracle::campaign
