// The checks that people use today, against which the oracle is scored.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "evaluate/judge.hpp"
#include "ir/program.hpp"

namespace numoracle::baseline {

// Accepts where |value - expected| <= atol + rtol·|expected|.
struct Tolerance {
  double atol = 0;
  double rtol = 0;
};

// What the baselines need to know of a kernel.
struct Settings {
  std::string liger_row;  // If it is empty, no row fits and a stand-in is used.
  std::string vllm_row;   // If it is empty, vLLM's row of Liger's name or its default is used.
  std::optional<double> nmse_limit;
  std::map<std::string, Tolerance> own;  // The user's tolerances, by baseline name.
};

// torch, vllm, kernelbench, liger, twice-eager and nmse.
std::vector<std::string> builtin_names();
std::vector<std::string> liger_rows();
std::vector<std::string> vllm_rows();

// Whether Liger's tests have no tolerance for this row and format.
bool liger_stands_in(const Settings& settings, Format format);

inline constexpr std::size_t sweep_steps = 20;

// Both rise.
const std::array<double, sweep_steps>& sweep_atols();
const std::array<double, sweep_steps>& sweep_rtols();

// How far one run's outputs are from what was expected.
struct Distance {
  // For each rtol of the sweep, the smallest atol that accepts; infinite if none does.
  std::array<double, sweep_steps> needed_atol{};
  // For each output, the sum of squared errors against the unrounded value.
  std::vector<double> squared_error;
};

// The expected outputs for one input. Safe to use from several threads at once.
class Expected {
 public:
  Expected(const ir::Program& program, const Tensors& inputs);

  // `name` is a built-in baseline or one of the user's. The judge may outlive this object.
  Judge judge(const std::string& name, const Settings& settings) const;

  Distance distance(const Tensors& outputs) const;

 private:
  struct Values;
  std::shared_ptr<const Values> values_;
};

}  // namespace numoracle::baseline
