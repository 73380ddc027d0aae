#include "campaign/analysed.hpp"

namespace numoracle::campaign {

json::Value to_json(const Analysed& analysed) {
  json::Array edits;
  for (const edit::Edit& edit : analysed.edits) {
    edits.push_back(edit::to_json(edit));
  }
  json::Value value;
  value.set("sources", json::Object(analysed.sources.begin(), analysed.sources.end()));
  value.set("edits", std::move(edits));
  value.set("warnings", analysed.warnings);
  value.set("code", analysed.code);
  return value;
}

Analysed analysed_from_json(const json::Value& value) {
  Analysed analysed{.sources = edit::sources_from_json(value.at("sources")),
                    .warnings = value.at("warnings").strings(),
                    .code = value.at("code")};
  for (const json::Value& edit : value.at("edits").array()) {
    analysed.edits.push_back(edit::edit_from_json(edit));
  }
  return analysed;
}

}  // namespace numoracle::campaign
