#include "campaign/roster.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace numoracle::campaign {
namespace {

edit::Edit whole_build(const config::SubjectConfig& subject,
                       const config::Implementation& implementation) {
  const std::string id = fmt::format("{}-{}", subject.name, implementation.name);
  switch (implementation.role) {
    case config::Implementation::Role::original:
      return {.id = id, .description = "the original"};
    case config::Implementation::Role::variant:
      return {.id = id,
              .role = edit::Role::variant,
              .operator_name = "written",
              .description = "the written variant " + implementation.name};
    case config::Implementation::Role::before:
      break;
  }
  return {.id = store::before_id};
}

score::SubjectFacts describe_subject(const Bundle& bundle, std::size_t index) {
  const config::SubjectConfig& config = bundle.config.subjects[index];
  const worker::Analysed& original = bundle.analyses[index].front();
  const Format format = config.types.empty() ? config.shapes.front().program.outputs.front().format
                                             : config.types.begin()->second;
  score::SubjectFacts subject{
      .name = config.name,
      .kernel = config.kernel,
      .sources = original.sources,
      .liger_stands_in = baseline::liger_stands_in(config.baselines, format),
      .change = config.change,
      .wants_mutants = config.mutants.enabled && !bundle.gates.may_be_empty};
  for (const worker::Analysed& analysed : bundle.analyses[index]) {
    for (const std::string& warning : analysed.warnings) {
      if (std::ranges::count(subject.warnings, warning) == 0) {
        subject.warnings.push_back(warning);
      }
    }
  }
  for (Entry& entry : list_builds(bundle, index)) {
    if (entry.edit.id != store::before_id) {
      std::string diff = edit::diff(original.sources, entry.edit);
      subject.builds.push_back({.edit = std::move(entry.edit), .diff = std::move(diff)});
    }
  }
  return subject;
}

std::string subject_key(const Bundle& bundle, std::size_t index, const Machine& machine,
                        const json::Value& profile) {
  const config::Config& config = bundle.config;
  const config::SubjectConfig& subject = config.subjects[index];
  json::Array parts{store::program_digest(),
                    subject.digest,
                    config.seed,
                    config.baselines,
                    profile,
                    machine.device.name,
                    machine.device.multiprocessors};
  if (machine.gpus > 0) {
    parts.emplace_back(machine.emulator.timeout_seconds);
  }
  for (std::size_t i = 0; i < subject.implementations.size(); ++i) {
    parts.emplace_back(subject.implementations[i].is_python() ? machine.python_compiler
                                                              : machine.cuda_compiler);
    parts.push_back(bundle.analyses[index][i].code);
  }
  return digest(json::Value(std::move(parts)).dump());
}

}  // namespace

std::vector<Entry> list_builds(const Bundle& bundle, std::size_t subject) {
  const config::SubjectConfig& config = bundle.config.subjects[subject];
  std::vector<Entry> entries;
  entries.reserve(config.implementations.size());
  for (const config::Implementation& implementation : config.implementations) {
    entries.push_back({entries.size(), whole_build(config, implementation)});
  }
  for (const edit::Edit& edit : bundle.analyses[subject].front().edits) {
    entries.push_back({0, edit});
  }
  return entries;
}

store::Manifest make_manifest(const Bundle& bundle, const Machine& machine,
                              const json::Value& profile, store::Shard shard) {
  std::vector<std::string> compilers{machine.cuda_compiler, machine.python_compiler};
  std::erase(compilers, "");
  store::Manifest manifest{.facts = {.campaign = bundle.config.name,
                                     .backend = machine.gpus > 0 ? "gpu" : "cpu",
                                     .device = machine.device.name,
                                     .compiler = join(compilers, "; "),
                                     .seed = bundle.config.seed,
                                     .oracles = config::oracle_names(bundle.config)},
                           .gates = bundle.gates,
                           .shard = shard,
                           .profile = profile};
  for (std::size_t i = 0; i < bundle.analyses.size(); ++i) {
    manifest.facts.subjects.push_back(describe_subject(bundle, i));
    manifest.keys.push_back(subject_key(bundle, i, machine, profile));
  }
  return manifest;
}

std::vector<std::vector<Entry>> builds_of_shard(const Bundle& bundle, store::Shard shard) {
  std::vector<std::vector<Entry>> subjects;
  std::size_t total = 0;
  for (std::size_t i = 0; i < bundle.analyses.size(); ++i) {
    subjects.push_back(list_builds(bundle, i));
    std::erase_if(subjects.back(),
                  [](const Entry& entry) { return entry.edit.suppressed.has_value(); });
    total += subjects.back().size();
  }
  std::size_t position = 0;
  for (std::vector<Entry>& entries : subjects) {
    std::vector<Entry> ours;
    for (Entry& entry : entries) {
      if (std::cmp_equal(position++ * shard.count / total, shard.index)) {
        ours.push_back(std::move(entry));
      }
    }
    entries = std::move(ours);
  }
  return subjects;
}

oracle::Options oracle_options(const json::Value& profile) {
  oracle::Options options;
  if (!profile.is_null()) {
    options.profile = oracle::read_profile(profile);
  }
  return options;
}

}  // namespace numoracle::campaign
