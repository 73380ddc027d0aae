#include "campaign/trial.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace numoracle::campaign {
namespace {

// In warp instructions. A correct build gets about a minute of the emulator for one case, and a
// mutant this many times what the original takes on the same shape.
constexpr std::uint64_t correct_budget = std::uint64_t{1} << 31;
constexpr std::uint64_t mutant_budget_factor = 20;

// Beside a GPU, the emulator takes only the cases that are this small.
constexpr std::int64_t most_screened_elements = 1 << 18;

// One missing header can cause thousands of errors, and the first say why.
std::string start_of(const std::string& log) {
  constexpr std::size_t most_lines = 30;
  std::vector<std::string> lines = split(log, '\n');
  if (lines.size() > most_lines + 1) {
    lines[most_lines] = fmt::format("... and {} more lines", lines.size() - most_lines);
    lines.resize(most_lines + 1);
  }
  return join(lines, "\n");
}

// On a GPU the original runs a few times, and more if its results vary.
constexpr int first_samples = 4;
constexpr int most_samples = 32;

bool is_rejected(const score::RunFacts& run) {
  return run.verdicts.rejects(score::main_oracle);
}

bool touches(const std::map<std::string, std::set<int>>& lines, const edit::Edit& edit) {
  const auto file = lines.find(edit.file);
  return file != lines.end() &&
         file->second.lower_bound(edit.begin.line) != file->second.upper_bound(edit.end.line);
}

}  // namespace

Trial::Trial(const Bundle& bundle, std::size_t index, const Machine& machine,
             const oracle::Options& options)
    : campaign_(bundle.config),
      config_(bundle.config.subjects[index]),
      analyses_(bundle.analyses[index]),
      machine_(machine),
      cases_(prepare_cases(campaign_, config_, options)),
      spreads_(cases_.size()) {
  for (std::size_t i = 0; i < cases_.size(); ++i) {
    correct_request_.cases.push_back(i);
    correct_request_.budgets.push_back(correct_budget);
  }
  mutant_request_ = correct_request_;
}

Subject Trial::open(Crew& crew, std::size_t implementation) const {
  return {
      crew,  machine_, config_, config_.implementations[implementation], analyses_[implementation],
      cases_};
}

Build Trial::build_whole(Subject& subject, std::size_t implementation) const {
  const edit::Edit nothing{.id = config_.name};
  Build build = subject.build({&nothing, 1}).at(0);
  if (build.fingerprint.empty()) {
    throw InputError("{} ({}) does not compile:\n{}", config_.name,
                     config_.implementations[implementation].name, start_of(build.log));
  }
  return build;
}

// A launch that the device refuses is a mistake in the config, not a result.
device::Outcome Trial::run_whole(Subject& subject, const Build& build, std::size_t implementation,
                                 const RunRequest& request) const {
  device::Outcome outcome = subject.run(build, request);
  if (outcome.crash && outcome.crash->kind == device::Crash::Kind::refused) {
    const config::Implementation& refused = config_.implementations[implementation];
    const json::Value* launch = refused.settings.find("launch");
    (launch != nullptr ? *launch : refused.settings)
        .fail(fmt::format("{} ({}) cannot be launched: {}", config_.name, refused.name,
                          outcome.crash->message));
  }
  return outcome;
}

store::Results Trial::start(Subject& subject, const edit::Edit& original) {
  store::Results results;
  for (const auto& input : cases_) {
    results.cases.push_back(input->facts());
  }
  original_ = build_whole(subject, 0);
  results.builds[original.id] = {.fingerprint = original_.fingerprint};
  if (subject.can_screen()) {
    prepare_screening(subject, results.warnings);
  }

  RunRequest request = correct_request_;
  request.record_lines = true;
  const device::Outcome outcome = run_whole(subject, original_, 0, request);
  score::Execution& execution = results.executions[original_.fingerprint];
  if (outcome.crash) {
    execution.crash = worker::to_string(*outcome.crash);
    return results;
  }
  if (!outcome.instructions.empty()) {
    learn_from_emulation(request, outcome);
  }
  sample_original(subject);
  execution = judge(subject, edit::Role::original);
  for (const score::RunFacts& run : execution.runs) {
    original_verdicts_.push_back(run.verdicts.of(score::main_oracle));
  }
  return results;
}

// Mutants are screened on the first case of each small shape.
void Trial::prepare_screening(Subject& subject, std::vector<std::string>& warnings) {
  RunRequest request{.record_lines = true};
  for (std::size_t i = 0; i < cases_.size(); ++i) {
    if (cases_[i]->elements() <= most_screened_elements) {
      request.cases.push_back(i);
      request.budgets.push_back(correct_budget);
    }
  }
  constexpr std::string_view unscreened = "its mutants go to the GPU unscreened";
  try {
    device::Outcome outcome = subject.screen(original_, request);
    if (outcome.crash) {
      warnings.push_back(fmt::format("the emulator stops the original, so {}: {}", unscreened,
                                     worker::to_string(*outcome.crash)));
      return;
    }
    learn_from_emulation(request, std::move(outcome));
  } catch (const device::Unsupported& error) {
    warnings.push_back(fmt::format("{}: {}", unscreened, error.what()));
    return;
  }
  std::set<std::size_t> shapes;
  for (const std::size_t index : request.cases) {
    if (shapes.insert(cases_[index]->shape()).second) {
      screening_request_.cases.push_back(index);
      screening_request_.budgets.push_back(mutant_request_.budgets[index]);
    }
  }
}

void Trial::learn_from_emulation(const RunRequest& request, device::Outcome outcome) {
  std::map<std::size_t, std::uint64_t> most_by_shape;
  for (std::size_t i = 0; i < request.cases.size(); ++i) {
    std::uint64_t& most = most_by_shape[cases_[request.cases[i]]->shape()];
    most = std::max(most, outcome.instructions.at(i));
  }
  for (const std::size_t index : request.cases) {
    mutant_request_.budgets[index] =
        mutant_budget_factor * most_by_shape.at(cases_[index]->shape());
  }
  coverage_ = std::move(outcome);
  if (request.cases.size() < cases_.size()) {
    coverage_.lines_not_run.clear();
  }
}

// The first sample is in the subject's memory already, and the last stays there.
void Trial::sample_original(Subject& subject) {
  for (int samples = 1;; ++samples) {
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      spreads_[i].add(subject.outputs(i));
    }
    const bool varies = std::ranges::any_of(spreads_, &Spread::varies);
    if (machine_.gpus == 0 || samples == (varies ? most_samples : first_samples)) {
      return;
    }
    if (const device::Outcome again = subject.run(original_, correct_request_); again.crash) {
      throw EnvironmentError(
          "the original of {} ran once and then crashed ({}); the device is sick, "
          "or the kernel has a race",
          config_.name, worker::to_string(*again.crash));
    }
  }
}

store::Results Trial::run_written(Subject& subject, std::size_t implementation,
                                  const std::string& id) const {
  const Build build = build_whole(subject, implementation);
  const device::Outcome outcome = run_whole(subject, build, implementation, correct_request_);
  score::Execution execution = outcome.crash
                                   ? score::Execution{.crash = worker::to_string(*outcome.crash)}
                                   : judge(subject, edit::Role::variant);
  for (std::size_t i = 0; id == store::before_id && i < execution.runs.size(); ++i) {
    execution.accuracy_verdicts.push_back(cases_[i]->judge_accuracy(subject.outputs(i)));
  }
  // The same code under another launch is another program.
  const std::string fingerprint = id == store::before_id ? id : digest(build.fingerprint + id);
  store::Results results;
  results.builds[id] = {.fingerprint = fingerprint};
  results.executions[fingerprint] = std::move(execution);
  return results;
}

std::optional<device::Crash> Trial::screen(Subject& subject, const Build& build) const {
  try {
    return screening_request_.cases.empty() ? std::nullopt
                                            : subject.screen(build, screening_request_).crash;
  } catch (const device::Unsupported&) {
    return std::nullopt;  // The GPU has the instruction, and will run the mutant.
  }
}

score::Execution Trial::execute(Subject& subject, const Build& build, edit::Role role) const {
  const bool is_mutant = role == edit::Role::mutant;
  if (const auto crash = is_mutant ? screen(subject, build) : std::nullopt) {
    return {.crash = worker::to_string(*crash), .screened = true};
  }
  const device::Outcome outcome =
      subject.run(build, is_mutant ? mutant_request_ : correct_request_);
  return outcome.crash ? score::Execution{.crash = worker::to_string(*outcome.crash)}
                       : judge(subject, role);
}

score::Execution Trial::judge(const Subject& subject, edit::Role role) const {
  score::Execution execution;
  for (std::size_t i = 0; i < cases_.size(); ++i) {
    const Stopwatch stopwatch(subject.timings().judging);
    const Outputs outputs = subject.outputs(i);
    execution.runs.push_back(cases_[i]->judge(outputs));
    execution.runs.back().differs = spreads_[i].differs(outputs);
  }
  // Explaining costs many times what judging does, so of mutants only the interesting ones get it:
  // those that PyTorch's tolerance passes on the input where numoracle first rejects them.
  const auto first = std::ranges::find_if(execution.runs, is_rejected);
  if (first == execution.runs.end()) {
    return execution;
  }
  const bool has_torch = std::ranges::count(campaign_.baselines, "torch") > 0;
  if (role != edit::Role::mutant || (has_torch && !first->verdicts.rejects("torch"))) {
    const Stopwatch stopwatch(subject.timings().explaining);
    const std::size_t index = first - execution.runs.begin();
    oracle::Explanation explanation = cases_[index]->explain(subject.outputs(index));
    execution.rejection = {index, std::move(explanation.text), std::move(explanation.samples)};
  }
  return execution;
}

std::optional<bool> Trial::reached(const edit::Edit& edit) const {
  if (touches(coverage_.lines_run, edit)) {
    return true;
  }
  return touches(coverage_.lines_not_run, edit) ? std::optional(false) : std::nullopt;
}

void Trial::check_device(Subject& subject) const {
  if (machine_.gpus == 0) {
    return;
  }
  const device::Outcome outcome = subject.run(original_, correct_request_);
  bool sick = outcome.crash.has_value();
  for (std::size_t i = 0; i < cases_.size() && !sick; ++i) {
    const Outputs outputs = subject.outputs(i);
    sick = original_verdicts_[i] != Verdict::rejected && spreads_[i].differs(outputs) &&
           is_rejected(cases_[i]->judge(outputs));
  }
  if (sick) {
    throw EnvironmentError(
        "the original of {} no longer runs as it did ({}); the device is sick, or "
        "the kernel has a race. The mutants since its last good run were not stored",
        config_.name, outcome.crash ? worker::to_string(*outcome.crash) : "it is now rejected");
  }
}

}  // namespace numoracle::campaign
