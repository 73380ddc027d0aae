#include "edit/raw_edits.hpp"

#include <algorithm>

namespace numoracle::edit {
namespace {

void add_new(std::vector<std::string>& names, const std::vector<std::string>& others) {
  for (const std::string& name : others) {
    if (std::ranges::count(names, name) == 0) {
      names.push_back(name);
    }
  }
}

// A front end may leave out a list that is empty.
const json::Array& list_at(const json::Value& value, std::string_view key) {
  static const json::Array none;
  const json::Value* list = value.find(key);
  return list != nullptr ? list->array() : none;
}

}  // namespace

void OperatorNames::add(const OperatorNames& others) {
  add_new(of_mutants, others.of_mutants);
  add_new(of_variants, others.of_variants);
}

json::Value to_json(const RawEdits& raw) {
  json::Array edits;
  for (const auto& [edit, departure] : raw.edits) {
    edits.push_back(to_json(edit));
    if (departure) {
      edits.back().set("departure", to_json(*departure));
    }
  }
  json::Array hidden;
  for (const auto& [edit, macro] : raw.hidden) {
    hidden.emplace_back(to_json(edit)).set("macro", macro);
  }
  json::Array comments;
  for (const SourceComment& comment : raw.comments) {
    comments.emplace_back(json::Object{{"file", comment.file},
                                       {"begin", to_json(comment.begin)},
                                       {"covers", comment.covered_line},
                                       {"text", comment.text}});
  }
  json::Value value = json::Object{{"losses", raw.losses},
                                   {"functions", raw.functions},
                                   {"main_file", raw.main_file},
                                   {"mutant_operators", raw.operators.of_mutants},
                                   {"variant_operators", raw.operators.of_variants}};
  value.set("edits", std::move(edits));
  value.set("hidden", std::move(hidden));
  value.set("comments", std::move(comments));
  return value;
}

RawEdits raw_edits_from_json(const json::Value& value) {
  RawEdits raw{.losses = json::Value(list_at(value, "losses")).strings(),
               .functions = value.at("functions").strings(),
               .main_file = value.at("main_file").string(),
               .operators = {value.at("mutant_operators").strings(),
                             value.at("variant_operators").strings()}};
  for (const json::Value& entry : value.at("edits").array()) {
    raw.edits.push_back({edit_from_json(entry)});
    if (const json::Value* departure = entry.find("departure")) {
      raw.edits.back().departure = departure_from_json(*departure);
    }
  }
  for (const json::Value& entry : list_at(value, "hidden")) {
    raw.hidden.push_back({edit_from_json(entry), entry.at("macro").string()});
  }
  for (const json::Value& entry : list_at(value, "comments")) {
    raw.comments.push_back({entry.at("file").string(), position_from_json(entry.at("begin")),
                            static_cast<int>(entry.at("covers").integer()),
                            entry.at("text").string()});
  }
  return raw;
}

}  // namespace numoracle::edit
