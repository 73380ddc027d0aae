#include "check/audit.hpp"

#include <algorithm>

#include "check/evidence.hpp"
#include "check/faults.hpp"
#include "check/ladder.hpp"
#include "evaluate/evaluate.hpp"
#include "support/error.hpp"
#include "support/hash.hpp"

namespace numoracle::check {
namespace {

std::uint64_t hash_of(const Tensors& tensors) {
  std::uint64_t hash = 0;
  for (const auto& [name, tensor] : tensors) {
    hash = hash64(tensor.bytes(), hash);
  }
  return hash;
}

Judge tolerance_judge(const Problem& problem, const std::optional<baseline::Tolerance>& tolerance) {
  const baseline::Expected expected(problem.program, problem.inputs);
  if (!tolerance) {
    return expected.judge("torch", {});
  }
  if (!(tolerance->atol >= 0 && tolerance->rtol >= 0)) {
    throw InputError("atol and rtol must not be negative");
  }
  return expected.judge("audited", {.own = {{"audited", *tolerance}}});
}

// Each fault gets a search of its own, as a faulty kernel would.
Judge ladder_judge(const Problem& open) {
  return [&open](const Tensors& outputs) {
    Problem faulty = open;
    faulty.outputs = outputs;
    const Fitted fitted = fit_sites({faulty});
    return fitted.rung || fitted.exhausted ? Verdict::accepted : Verdict::rejected;
  };
}

// Faults are seeded into a kernel that rounds at no site, as a fused one does.
Problem without_sites(const Problem& problem) {
  if (!problem.sites) {
    return problem;
  }
  const reference::Reference& open = problem.reference.value();
  const std::vector choices(open.sites().size(), reference::SiteChoice::skip);
  return with_reference(problem, open.pinned(choices));
}

}  // namespace

Audit audit(const Problem& given, const std::optional<baseline::Tolerance>& tolerance) {
  const Problem problem = without_sites(given);
  const Judge by_tolerance = tolerance_judge(problem, tolerance);
  const Judge by_oracle = given.sites ? ladder_judge(given)
                                      : judge_of(problem.program, problem.inputs, problem.options,
                                                 problem.regions_only);
  const auto outputs_of = [&](const ir::Program& program) {
    return evaluate::run(program, problem.inputs, evaluate::Roundings::planned);
  };
  const std::uint64_t correct = hash_of(outputs_of(problem.program));

  std::string table = "tolerance  numoracle  fault\n";
  json::Array faults;
  int missed = 0;
  for (const Fault& fault : seed_faults(problem.program)) {
    const Tensors outputs = outputs_of(fault.program);
    if (hash_of(outputs) == correct) {
      continue;
    }
    const bool passes = by_tolerance(outputs) == Verdict::accepted;
    const bool rejected = by_oracle(outputs) == Verdict::rejected;
    missed += static_cast<int>(passes);
    table += fmt::format("{:<11}{:<11}{}\n", passes ? "MISSES" : "catches",
                         rejected ? "catches" : "MISSES", fault.description);
    faults.emplace_back(json::Object{{"kind", fault.kind},
                                     {"description", fault.description},
                                     {"passes_tolerance", passes},
                                     {"rejected", rejected}});
  }

  const std::string subject =
      tolerance ? fmt::format("atol={}, rtol={}", tolerance->atol, tolerance->rtol)
                : "torch.testing.assert_close";
  const std::string headline =
      fmt::format("{} lets {} of {} seeded faults through on these inputs of {}\n", subject, missed,
                  faults.size(), problem.program.file);
  return {headline + table, json::Object{{"format", 1}, {"faults", faults}}};
}

}  // namespace numoracle::check
