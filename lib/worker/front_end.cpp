#include "worker/front_end.hpp"

namespace numoracle::worker {

json::Value to_json(const SourceFindings& findings) {
  json::Value value = edit::to_json(findings.raw);
  value.set("sources", json::Object(findings.sources.begin(), findings.sources.end()));
  value.set("warnings", findings.warnings);
  value.set("names", json::Array(findings.names.begin(), findings.names.end()));
  value.set("code", findings.code);
  if (findings.state) {
    value.set("state", *findings.state);
  }
  return value;
}

SourceFindings findings_from_json(const json::Value& value) {
  const std::vector<std::string> names = value.at("names").strings();
  SourceFindings findings{.sources = edit::sources_from_json(value.at("sources")),
                          .raw = edit::raw_edits_from_json(value),
                          .warnings = value.at("warnings").strings(),
                          .names = {names.begin(), names.end()},
                          .code = value.at("code")};
  if (const json::Value* state = value.find("state")) {
    findings.state = state->string();
  }
  return findings;
}

}  // namespace numoracle::worker
