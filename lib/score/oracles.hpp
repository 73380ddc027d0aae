// Oracles are known by name. This file names numoracle's own, and holds the verdicts on one run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "evaluate/judge.hpp"

namespace numoracle::score {

inline constexpr const char* main_oracle = "numoracle";
// This is numoracle without the noise test. Each of its rejections is a proof.
inline constexpr const char* regions_oracle = "numoracle-regions";
inline constexpr const char* statistical_oracle = "numoracle-statistical";
inline constexpr const char* symmetric_oracle = "numoracle-symmetric";
inline constexpr const char* unshared_oracle = "numoracle-unshared";
// A test suite is the only oracle of its own score; see suite.hpp.
inline constexpr const char* suite_oracle = "pytest";
// score() fits this tolerance after the runs, so no run holds a verdict of it.
inline constexpr const char* tuned_oracle = "tuned";

// True for numoracle in any mode, and false for a baseline or a tolerance of the user's.
bool is_numoracle(std::string_view oracle);

// An ablation is numoracle with one of its parts turned off. A campaign need not run any of these.
struct Ablation {
  const char* oracle;
  const char* part;  // This is its name in the reports.
};

const std::vector<Ablation>& ablations();

// Holds what each oracle said of one run, by the oracle's name.
class Verdicts {
 public:
  struct Vote {
    std::string_view oracle;  // The text lasts as long as the process.
    Verdict verdict;
  };

  void set(std::string_view oracle, Verdict verdict);

  // Tells whether that oracle judged the run.
  bool has(std::string_view oracle) const;

  // Throws std::out_of_range if that oracle did not judge the run.
  Verdict of(std::string_view oracle) const;

  // False if that oracle did not judge the run.
  bool rejects(std::string_view oracle) const;

  const std::vector<Vote>& votes() const { return votes_; }

 private:
  std::vector<Vote> votes_;
};

}  // namespace numoracle::score
