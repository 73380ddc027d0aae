// A reference bound to input values, for tests to question the oracle about.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "oracle/bounds.hpp"
#include "oracle/oracle.hpp"

namespace numoracle::oracle::test {

using Numbers = std::vector<double>;
using Named = std::map<std::string, Numbers>;

inline constexpr double u = 0x1p-24;

// These numbers are roughly normal, and the same on every machine.
Numbers noise(std::size_t count, unsigned seed, double scale = 1, double mean = 0);

Numbers generated(std::size_t count, const std::function<double(double)>& of_position);

struct Example {
  ir::Program program;
  Tensors inputs;
  Options options;

  // Shapes are written out in `text`. An input that `values` lacks is noise.
  explicit Example(const std::string& text, const Named& values = {});

  Numbers input(const std::string& name) const { return inputs.at(name).values(); }

  // Returns the reference's value in f64, with its casts and stores, and with `replaced` outputs
  // instead.
  Tensors outputs(const Named& replaced = {}) const;

  // Returns what another reference of the same tensors gives.
  Tensors outputs_of(const std::string& text) const;

  // Requires that `prepare` and `explain` agree.
  Verdict verdict(const Tensors& outputs) const;
  Verdict verdict_on(const Numbers& y) const { return verdict(outputs({{"y", y}})); }

  Explanation report(const Tensors& outputs) const;
  Power power() const;

  // These two describe the last output.
  std::vector<Interval> regions() const;
  std::vector<Interval> unrounded() const;
};

}  // namespace numoracle::oracle::test
