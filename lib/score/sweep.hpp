// Scores every atol/rtol pair of the sweep at once, from each run's distance.
// This is a part of score().
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "score/score.hpp"

namespace numoracle::score {

// Pairs are numbered by rtol, then by atol.
inline constexpr std::size_t sweep_pairs = baseline::sweep_steps * baseline::sweep_steps;

baseline::Tolerance tolerance_of(std::size_t pair);
bool pair_rejects(std::size_t pair, const baseline::Distance& distance);

class SweepCounts {
 public:
  void add_correct_build(const std::vector<CaseFacts>& cases, const Execution& build);
  void add_mutant(const std::vector<CaseFacts>& cases, const Execution& original,
                  const Execution& mutant, Effect effect);
  void add(const SweepCounts& other);

  std::vector<SweepPair> pairs() const;

  // Returns the quiet pair with the most kills. A tie goes to the most subtle kills, and then to
  // the fewest false alarms.
  std::optional<SweepPair> best() const;

  // Returns the tightest pair that accepts every correct run on `normal`, or else the loosest pair.
  // A lower atol can be traded for a higher rtol, so "tightest" is the most kills on `normal`.
  std::size_t tightest() const;

 private:
  using PerPair = std::array<std::int64_t, sweep_pairs>;

  struct Group {
    std::int64_t runs = 0;
    PerPair false_alarms{};
  };

  PerPair killed_{};
  PerPair subtle_killed_{};
  PerPair killed_on_normal_{};
  std::map<std::string, Group> groups_;
};

}  // namespace numoracle::score
