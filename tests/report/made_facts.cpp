#include "made_facts.hpp"

#include <stdexcept>

#include "support/text.hpp"

namespace numoracle::testing {
namespace {

score::Execution execution_of(std::string_view runs) {
  score::Execution execution;
  for (const std::string& word : split(runs, ' ')) {
    const auto has = [&](char letter) { return word.find(letter) != std::string::npos; };
    const auto verdict = [&](char letter) {
      return has(letter) ? Verdict::rejected : Verdict::accepted;
    };
    execution.accuracy_verdicts.push_back(verdict('a'));
    score::RunFacts run{.differs = has('d'), .distance = {.squared_error = {1.0}}};
    // The order is not that of Facts::oracles, since nothing may depend on it.
    run.verdicts.set("torch", verdict('t'));
    run.verdicts.set(score::main_oracle, has('u') ? Verdict::inconclusive : verdict('n'));
    run.verdicts.set(score::symmetric_oracle, verdict('s'));
    execution.runs.push_back(run);
  }
  return execution;
}

}  // namespace

MadeFacts::MadeFacts(const std::vector<std::string>& groups)
    : facts{.campaign = "made",
            .backend = "cpu",
            .device = "emulator",
            .compiler = "NVRTC",
            .seed = 1,
            .oracles = {"numoracle", "numoracle-symmetric", "torch"}} {
  facts.subjects.push_back(
      {.name = "scale.bf16", .kernel = "scale", .sources = {{"scale.cu", "// π\ny = x * 2;\n"}}});
  for (const std::string& group : groups) {
    subject().cases.push_back({.group = group, .shape = "N=8", .power = {.elements = 8}});
  }
  add("original", edit::Role::original, join(std::vector<std::string>(groups.size(), "."), " "));
}

score::BuildFacts& MadeFacts::add(const std::string& id, edit::Role role, std::string_view runs) {
  score::BuildFacts build{.edit = {.id = id, .role = role},
                          .state = score::BuildFacts::State::compiled,
                          .fingerprint = id};
  if (role != edit::Role::original) {
    build.edit.family = "classic";
    build.edit.operator_name = "arithmetic";
    build.edit.description = "add in place of multiplying";
    build.edit.file = "scale.cu";
    build.edit.begin = {2, 5};
    build.edit.end = {2, 10};
    build.edit.replacements = {{"scale.cu", 12, 13, "+"}};
    build.diff = "-y = x * 2;\n+y = x + 2;\n";
  }
  subject().executions[id] = execution_of(runs);
  return subject().builds.emplace_back(build);
}

score::BuildFacts& MadeFacts::mutant(const std::string& id, std::string_view runs) {
  return add(id, edit::Role::mutant, runs);
}

score::BuildFacts& MadeFacts::variant(const std::string& id, std::string_view runs) {
  return add(id, edit::Role::variant, runs);
}

void MadeFacts::original(std::string_view runs) {
  execution("original") = execution_of(runs);
}

score::ChangeFacts& MadeFacts::before(std::string_view runs) {
  subject().change = {.label = "widen the sum", .before = execution_of(runs)};
  return *subject().change;
}

void MadeFacts::needs_atol(const std::string& id, std::size_t input, std::size_t step) {
  execution(id).runs.at(input).distance.needed_atol.fill(baseline::sweep_atols().at(step));
}

const score::ScoredMutant& mutant_of(const score::Score& score, std::string_view id) {
  for (const score::ScoredMutant& mutant : score.mutants) {
    if (mutant.id == id) {
      return mutant;
    }
  }
  throw std::out_of_range("no such mutant");
}

}  // namespace numoracle::testing
