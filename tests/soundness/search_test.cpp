// The search for a conforming kernel that leaves its regions. scripts/soundness runs it for longer.

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "generator.hpp"
#include "ir/rewrite.hpp"
#include "reference/reference.hpp"
#include "support/parallel.hpp"
#include "testing.hpp"
#include "trial.hpp"

namespace numoracle::soundness {
namespace {

constexpr std::int64_t executions_per_program = 20;

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoll(text);
}

// The two ablations claim to be sound too, and so does --accuracy.
Trial trial_of(const std::string& text, const Problem& problem, std::uint64_t seed) {
  Trial trial = Trial::of(text, problem.inputs);
  trial.options.rounding_interval = seed % 16 != 1;
  trial.options.shared_errors = seed % 16 != 2;
  if (seed % 16 == 3) {
    trial.program = ir::accuracy_only(trial.program);
  }
  return trial;
}

// Describes a miss, cut back to the first variable that shows one.
std::string smallest_miss(const Problem& problem, std::uint64_t seed, const Tensors& rejected) {
  for (const Variable& variable : problem.variables) {
    const Trial trial = trial_of(problem.text_up_to(variable), problem, seed);
    if (const Outcome outcome = run(trial, 1000, seed); outcome.rejected) {
      return describe(trial, *outcome.rejected);
    }
  }
  return describe(trial_of(problem.text(), problem, seed), rejected);
}

TEST_CASE("random legal executions of random programs stay in their regions", "[search]") {
  const std::int64_t first = setting("NUMORACLE_SOUNDNESS_SEED", 1);
  const std::int64_t programs = setting("NUMORACLE_SOUNDNESS_PROGRAMS", 2000);
  std::vector<Outcome> outcomes(programs);
  std::vector<std::string> misses(programs);
  parallel_for(programs, [&](std::size_t index, int) {
    const std::uint64_t seed = first + index;
    const Problem problem = random_problem(seed);
    try {
      outcomes[index] = run(trial_of(problem.text(), problem, seed), executions_per_program, seed);
      if (outcomes[index].rejected) {
        misses[index] = smallest_miss(problem, seed, *outcomes[index].rejected);
      }
    } catch (const std::exception& error) {
      misses[index] = problem.text() + error.what();
    }
  });

  Outcome total;
  std::int64_t missed = 0;
  for (std::int64_t index = 0; index < programs; ++index) {
    const Outcome& outcome = outcomes[index];
    total.executions += outcome.executions;
    total.accepted += outcome.accepted;
    total.power.elements += outcome.power.elements * outcome.executions;
    total.power.uncertified += outcome.power.uncertified * outcome.executions;
    if (!misses[index].empty()) {
      ++missed;
      fmt::print("--- seed {}\n{}\n", first + index, misses[index]);
    }
  }
  fmt::print(
      "{} programs, {} executions ({} wholly certified), {} elements ({} uncertified), {} misses\n",
      programs, total.executions, total.accepted, total.power.elements, total.power.uncertified,
      missed);
  CHECK(missed == 0);
  // An oracle that certified nothing would never miss.
  if (programs >= 100) {
    CHECK(total.accepted > total.executions / 2);
  }
}

TEST_CASE("the same search finds kernels that break the rules") {
  for (const Fault fault :
       {Fault::truncating_arithmetic, Fault::sloppy_library, Fault::narrow_accumulator,
        Fault::depth_ignored, Fault::cast_skipped, Fault::flush_without_fast_math,
        Fault::shared_recomputed, Fault::one_pass_variance, Fault::tensor_core_unasked}) {
    bool found = false;
    for (std::uint64_t seed = 1; seed <= 5000 && !found; ++seed) {
      const Problem problem = random_problem(seed);
      const Trial trial = Trial::of(problem.text(), problem.inputs);
      found = run(trial, executions_per_program, seed, fault).rejected.has_value();
    }
    INFO("fault " << static_cast<int>(fault));
    CHECK(found);
  }
}

}  // namespace
}  // namespace numoracle::soundness
