#include "campaign/analysed.hpp"

namespace numoracle::campaign {

json::Value to_json(const Analysed& analysed) {
  json::Value value;
  value.set("sources", json::Object(analysed.sources.begin(), analysed.sources.end()));
  value.set("edits", edit::to_json(analysed.edits));
  value.set("permitted", edit::to_json(analysed.permitted));
  value.set("warnings", analysed.warnings);
  value.set("code", analysed.code);
  return value;
}

Analysed analysed_from_json(const json::Value& value) {
  Analysed analysed{.sources = edit::sources_from_json(value.at("sources")),
                    .edits = edit::edits_from_json(value.at("edits")),
                    .warnings = value.at("warnings").strings(),
                    .code = value.at("code")};
  if (const json::Value* permitted = value.find("permitted")) {
    analysed.permitted = edit::edits_from_json(*permitted);
  }
  return analysed;
}

}  // namespace numoracle::campaign
