#include "mutators/analyse.hpp"

#include <set>

#include "mutators/comments.hpp"
#include "mutators/edits.hpp"
#include "mutators/macros.hpp"
#include "mutators/operators/operator.hpp"
#include "support/error.hpp"

namespace numoracle::mutators {

compile::Analysis analyse(const compile::AnalysisRequest& request) {
  Reading reading;
  read_kernels(request, reading);
  std::set<std::string> functions;
  for (const auto& function : reading.functions) {
    functions.insert(function.name);
  }
  edit::RawEdits raw = find_edits(request, reading);
  add_edits_in_macros(request, reading, raw);
  raw.losses = std::move(reading.warnings);
  raw.comments = find_comments(reading.files);
  raw.functions = {functions.begin(), functions.end()};
  raw.main_file = reading.unit.main_file;
  raw.operators = known_operators();
  return {.unit = std::move(reading.unit),
          .dependencies = std::move(reading.dependencies),
          .signatures = std::move(reading.signatures),
          .raw = std::move(raw),
          .warnings = std::move(reading.missing_headers),
          .kernels_in_reach = std::move(reading.kernels_in_reach)};
}

edit::OperatorNames known_operators() {
  return {operator_names(edit::Role::mutant), operator_names(edit::Role::variant)};
}

std::optional<Libclang> find_libclang() {
  try {
    return libclang();
  } catch (const EnvironmentError&) {
    return std::nullopt;
  }
}

}  // namespace numoracle::mutators
