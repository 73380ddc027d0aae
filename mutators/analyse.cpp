#include "mutators/analyse.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "mutators/edits.hpp"
#include "mutators/operators/operator.hpp"
#include "mutators/suppression.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::mutators {
namespace {

// Whether `part` is all of `name`, or its last components.
bool ends_in(std::string_view name, const std::string& part, std::string_view separator) {
  return name == part || name.ends_with(std::string(separator) + part);
}

bool names_file(const compile::LineRange& range, const std::string& file, const Reading& reading) {
  return range.file.empty() ? file == reading.unit.main_file : ends_in(file, range.file, "/");
}

void check_operators(const compile::AnalysisRequest& request) {
  const std::vector<std::string> known = operator_names(edit::Role::mutant);
  for (const std::string& name : request.operators) {
    if (std::ranges::find(known, name) == known.end()) {
      throw InputError("{}: unknown operator '{}'{}", request.subject, name,
                       suggestion(name, known));
    }
  }
}

void check_places(const compile::AnalysisRequest& request, const Reading& reading) {
  std::set<std::string> reached;
  for (const Function& function : reading.functions) {
    reached.insert(function.name);
  }
  for (const std::string& name : request.functions) {
    if (std::ranges::none_of(reached, [&](auto& other) { return ends_in(other, name, "::"); })) {
      throw InputError("{}: the kernels reach no function '{}'{}", request.source, name,
                       suggestion(name, {reached.begin(), reached.end()}));
    }
  }
  std::vector<std::string> files;
  files.reserve(reading.files.size());
  for (const SourceFile& file : reading.files) {
    files.push_back(file.name);
  }
  for (const compile::LineRange& range : request.lines) {
    if (std::ranges::none_of(files, [&](auto& file) { return names_file(range, file, reading); })) {
      throw InputError("{}: it includes no file '{}'{}", request.source, range.file,
                       suggestion(range.file, files));
    }
  }
}

bool is_wanted(const edit::Edit& edit, const compile::AnalysisRequest& request,
               const Reading& reading) {
  if (edit.role == edit::Role::variant) {
    return request.variants;
  }
  const auto allows = [](const auto& limits, const auto& matches) {
    return limits.empty() || std::ranges::any_of(limits, matches);
  };
  const auto by_operator = [&](const std::string& name) {
    return name == edit.operator_name || name == edit.family;
  };
  const auto by_function = [&](const std::string& name) {
    return ends_in(edit.function, name, "::");
  };
  const auto by_line = [&](const compile::LineRange& range) {
    return names_file(range, edit.file, reading) && range.first <= edit.end.line &&
           edit.begin.line <= range.last;
  };
  return request.mutants && allows(request.operators, by_operator) &&
         allows(request.functions, by_function) && allows(request.lines, by_line);
}

// One warning for each function, at its first such site.
std::vector<std::string> macro_warnings(const std::vector<HiddenEdit>& hidden) {
  struct Loss {
    std::string file;
    int line = 0;
    std::set<std::string> macros;
  };
  std::map<std::string, Loss> losses;
  for (const auto& [edit, macro] : hidden) {
    Loss& loss = losses.try_emplace(edit.function, Loss{edit.file, edit.begin.line}).first->second;
    loss.line = std::min(loss.line, edit.begin.line);
    loss.macros.insert(macro);
  }
  std::vector<std::string> warnings;
  warnings.reserve(losses.size());
  for (const auto& [function, loss] : losses) {
    warnings.push_back(fmt::format("{}:{}: `{}` lost mutation sites to the body of the macro {}",
                                   loss.file, loss.line, function,
                                   join({loss.macros.begin(), loss.macros.end()}, " and of ")));
  }
  return warnings;
}

}  // namespace

compile::Analysis analyse(const compile::AnalysisRequest& request) {
  check_operators(request);
  Reading reading;
  read_kernels(request, reading);
  check_places(request, reading);
  const std::vector<Suppression> suppressions = find_suppressions(reading.files);

  Edits edits = find_edits(request, reading);
  compile::Analysis analysis{.unit = reading.unit, .signatures = std::move(reading.signatures)};
  for (edit::Edit& edit : edits.made) {
    edit.suppressed = reason_to_skip(suppressions, edit);
    if (is_wanted(edit, request, reading) &&
        !(edit.suppressed && edit.role == edit::Role::variant)) {
      analysis.edits.push_back(std::move(edit));
    }
  }
  std::erase_if(edits.hidden, [&](const HiddenEdit& hidden) {
    return hidden.edit.role == edit::Role::variant || !is_wanted(hidden.edit, request, reading);
  });
  if (request.mutants) {
    analysis.warnings = std::move(reading.warnings);
  }
  std::ranges::move(macro_warnings(edits.hidden), std::back_inserter(analysis.warnings));
  std::ranges::move(reading.missing_headers, std::back_inserter(analysis.warnings));
  return analysis;
}

std::optional<Libclang> find_libclang() {
  try {
    return libclang();
  } catch (const EnvironmentError&) {
    return std::nullopt;
  }
}

}  // namespace numoracle::mutators
