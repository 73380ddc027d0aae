#include "store/manifest.hpp"

#include <algorithm>

namespace numoracle::store {
namespace {

using State = score::BuildFacts::State;

json::Value subject_to_json(const score::SubjectFacts& subject, const std::string& key) {
  json::Array builds;
  for (const score::BuildFacts& build : subject.builds) {
    builds.emplace_back(json::Object{{"edit", edit::to_json(build.edit)}, {"diff", build.diff}});
  }
  json::Value value = json::Object{{"name", subject.name},
                                   {"kernel", subject.kernel},
                                   {"key", key},
                                   {"liger_stands_in", subject.liger_stands_in},
                                   {"wants_mutants", subject.wants_mutants},
                                   {"warnings", subject.warnings}};
  value.set("sources", json::Object(subject.sources.begin(), subject.sources.end()));
  value.set("builds", std::move(builds));
  value.set("permitted", edit::to_json(subject.permitted));
  if (const auto& change = subject.change) {
    const std::string expected =
        change->expected ? score::change_result_names[static_cast<int>(*change->expected)] : "";
    value.set("change", json::Object{{"label", change->label}, {"expected", expected}});
  }
  return value;
}

score::SubjectFacts subject_from_json(const json::Value& value) {
  score::SubjectFacts subject{.name = value.at("name").string(),
                              .kernel = value.at("kernel").string(),
                              .liger_stands_in = value.at("liger_stands_in").boolean(),
                              .warnings = value.at("warnings").strings()};
  if (const json::Value* wants_mutants = value.find("wants_mutants")) {
    subject.wants_mutants = wants_mutants->boolean();
  }
  if (const json::Value* permitted = value.find("permitted")) {
    subject.permitted = edit::edits_from_json(*permitted);
  }
  for (const auto& [file, text] : value.at("sources").object()) {
    subject.sources[file] = text.string();
  }
  for (const json::Value& entry : value.at("builds").array()) {
    score::BuildFacts& build = subject.builds.emplace_back();
    build.edit = edit::edit_from_json(entry.at("edit"));
    build.diff = entry.at("diff").string();
    build.state = build.edit.suppressed ? State::suppressed : State::pending;
  }
  if (const json::Value* change = value.find("change")) {
    subject.change = {.label = change->at("label").string()};
    const auto expected =
        std::ranges::find(score::change_result_names, change->at("expected").string());
    if (expected != score::change_result_names.end()) {
      subject.change->expected =
          static_cast<score::ChangeResult>(expected - score::change_result_names.begin());
    }
  }
  return subject;
}

}  // namespace

json::Value to_json(const Manifest& manifest) {
  const score::Facts& facts = manifest.facts;
  json::Array subjects;
  for (std::size_t i = 0; i < facts.subjects.size(); ++i) {
    subjects.push_back(subject_to_json(facts.subjects[i], manifest.keys[i]));
  }
  json::Value value = json::Object{{"campaign", facts.campaign},
                                   {"backend", facts.backend},
                                   {"device", facts.device},
                                   {"compiler", facts.compiler},
                                   {"seed", facts.seed},
                                   {"oracles", facts.oracles},
                                   {"gates", to_json(manifest.gates)},
                                   {"shard", manifest.shard.index},
                                   {"shards", manifest.shard.count},
                                   {"profile", manifest.profile}};
  value.set("subjects", std::move(subjects));
  return value;
}

Manifest manifest_from_json(const json::Value& value) {
  Manifest manifest{.facts = {.campaign = value.at("campaign").string(),
                              .backend = value.at("backend").string(),
                              .device = value.at("device").string(),
                              .compiler = value.at("compiler").string(),
                              .seed = static_cast<std::uint64_t>(value.at("seed").integer()),
                              .oracles = value.at("oracles").strings()},
                    .gates = score::read_gates(value.at("gates")),
                    .shard = {static_cast<int>(value.at("shard").integer()),
                              static_cast<int>(value.at("shards").integer())},
                    .profile = value.at("profile")};
  for (const json::Value& subject : value.at("subjects").array()) {
    manifest.facts.subjects.push_back(subject_from_json(subject));
    manifest.keys.push_back(subject.at("key").string());
  }
  return manifest;
}

void add_results(score::SubjectFacts& subject, Results results) {
  subject.cases = std::move(results.cases);
  subject.compilation = std::move(results.compilation);
  std::ranges::move(results.warnings, std::back_inserter(subject.warnings));
  for (score::BuildFacts& build : subject.builds) {
    const auto found = results.builds.find(build.edit.id);
    if (build.state == State::suppressed || found == results.builds.end()) {
      continue;
    }
    const BuildResult& result = found->second;
    build.state = result.fingerprint.empty() ? State::not_compiled : State::compiled;
    build.fingerprint = result.fingerprint;
    build.log = result.log;
    build.reached = result.reached;
    subject.executions.insert(results.executions.extract(result.fingerprint));
  }
  if (subject.change && results.executions.contains(before_id)) {
    subject.change->before = std::move(results.executions.at(before_id));
  }
}

}  // namespace numoracle::store
