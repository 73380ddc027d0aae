#include "frontends/cuda/reading.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>

#include "compile/fidelity.hpp"
#include "mutators/analyse.hpp"
#include "support/error.hpp"
#include "support/git.hpp"
#include "support/hash.hpp"

namespace numoracle::frontends {
namespace {

using compile::AnalysisRequest;
using compile::Dependencies;

// Gives what `work` returns, or what it returned before if none of the files that it read has
// changed. `inputs` holds all else that the answer depends on.
json::Value recall_or(const store::Cache& cache, std::string_view kind, json::Array inputs,
                      const std::function<json::Value(Dependencies&)>& work) {
  inputs.insert(inputs.end(), {store::program_digest(), compile::compiler_environment()});
  const std::string key = fmt::format("{}-{}", kind, digest(json::Value(std::move(inputs)).dump()));
  if (const std::optional<std::string> text = cache.get(key)) {
    const json::Value entry = json::parse(*text, key);
    if (Dependencies::is_current(entry.at("dependencies"))) {
      return entry.at("answer");
    }
  }
  Dependencies dependencies;
  json::Value answer = work(dependencies);
  if (const std::optional<json::Value> record = dependencies.record()) {
    cache.put(key, json::Value(json::Object{{"dependencies", *record}, {"answer", answer}}).dump());
  }
  return answer;
}

worker::SourceFindings findings_of(compile::Analysis analysis) {
  json::Array signatures;
  for (const compile::Signature& signature : analysis.signatures) {
    signatures.push_back(compile::to_json(signature));
  }
  return {
      .sources = analysis.unit.sources,
      .raw = std::move(analysis.raw),
      .warnings = std::move(analysis.warnings),
      .code = json::Object{{"unit", compile::to_json(analysis.unit)}, {"signatures", signatures}}};
}

worker::SourceFindings analyse_or_recall(const AnalysisRequest& request,
                                         const worker::AnalysisJob& job) {
  const compile::Unit settings{.defines = request.defines,
                               .flags = request.flags,
                               .target = request.target,
                               .gencodes = request.gencodes,
                               .kernels = request.kernels};
  const json::Array inputs = {job.subject.digest, job.implementation.name, request.source,
                              request.root,       request.include_folders, request.pre_included,
                              to_json(settings)};
  return worker::findings_from_json(
      recall_or(job.cache, "analysis", inputs, [&](Dependencies& read) {
        compile::Analysis analysis = mutators::analyse(request);
        read = std::move(analysis.dependencies);
        return to_json(findings_of(std::move(analysis)));
      }));
}

// The check has a cache entry of its own, which outlives a change to the shapes or the reference.
// Implementations that differ only in their launches wait for one check, even with no cache.
compile::Unit checked_unit(const worker::SourceFindings& findings, const AnalysisRequest& request,
                           const store::Cache& cache) {
  struct Check {
    std::mutex mutex;
    std::optional<compile::Fidelity> fidelity;
  };
  static std::mutex checks_mutex;
  static std::map<std::string, Check> checks;

  const json::Value& stored = findings.code.at("unit");
  const json::Array inputs = {stored, request.source, request.include_folders,
                              request.pre_included};
  std::unique_lock listing(checks_mutex);
  Check& check = checks[digest(json::Value(inputs).dump())];
  listing.unlock();

  compile::Unit unit = compile::unit_from_json(stored);
  const std::scoped_lock checking(check.mutex);
  if (!check.fidelity) {
    check.fidelity =
        compile::fidelity_from_json(recall_or(cache, "check", inputs, [&](Dependencies& read) {
          read = Dependencies(request.include_folders);
          return to_json(compile::check_against_nvcc(unit, request, read));
        }));
  }
  unit.fidelity = *check.fidelity;
  return unit;
}

}  // namespace

worker::SourceFindings read_source(const AnalysisRequest& request, const worker::AnalysisJob& job) {
  worker::SourceFindings findings = analyse_or_recall(request, job);
  if (job.for_running) {
    findings.code.set("unit", to_json(checked_unit(findings, request, job.cache)));
  }
  return findings;
}

worker::SourceFindings read_revision(AnalysisRequest request, const worker::AnalysisJob& job,
                                     const config::Placed<std::string>& revision) {
  try {
    const UnpackedRevision earlier(request.source, revision.value);
    const std::vector<std::string> folders = request.include_folders;
    const auto move_inside = [&](std::string& path) { path = earlier.copy_of(path); };
    move_inside(request.source);
    move_inside(request.root);
    std::ranges::for_each(request.include_folders, move_inside);
    std::ranges::for_each(request.pre_included, move_inside);
    worker::SourceFindings findings = findings_of(mutators::analyse(request));
    if (job.for_running) {
      compile::Unit unit = checked_unit(findings, request, store::Cache("", 0));
      // The revision's copies will be gone when it is built, but its headers are in the unit.
      if (!unit.fidelity.include_folders.empty()) {
        unit.fidelity.include_folders = folders;
      }
      findings.code.set("unit", to_json(unit));
    }
    return findings;
  } catch (const InputError& error) {
    revision.place.fail(fmt::format("at this revision, {}", error.what()));
  }
}

}  // namespace numoracle::frontends
