#include "config/unused.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::config {
namespace {

std::string nearest_name(const std::string& name, const std::vector<std::string>& names) {
  const std::string hint = suggestion(name, names);
  return hint.ends_with('?') ? hint : "";
}

// What all the subjects that list one input group make of it.
struct GroupUse {
  SubjectConfig* first_subject = nullptr;
  bool gives_inputs = false;
  std::set<std::string> captured;
  std::set<std::string> tensors;  // Their references declare these.
};

std::map<std::string, GroupUse> uses_of_groups(Config& config) {
  std::map<std::string, GroupUse> uses;
  for (SubjectConfig& subject : config.subjects) {
    const ir::Program& program = subject.shapes.front().program;
    for (std::size_t i = 0; i < subject.groups.size(); ++i) {
      const inputs::Group& group = subject.groups[i];
      if (!subject.listed_groups.contains(group.name)) {
        continue;
      }
      GroupUse& use = uses.try_emplace(group.name, GroupUse{&subject}).first->second;
      use.gives_inputs |= std::ranges::count(subject.cases, i, &CaseConfig::group) > 0;
      for (const auto& [name, tensor] : group.captured) {
        use.captured.insert(name);
      }
      // A file that was saved from a real call often holds its outputs too.
      for (const auto* ports : {&program.inputs, &program.outputs}) {
        for (const ir::Port& port : *ports) {
          if (!port.value) {
            use.tensors.insert(port.name);
          }
        }
      }
    }
  }
  return uses;
}

std::string stray_tensors_warning(const std::string& group, std::vector<std::string> strays,
                                  const std::set<std::string>& declared) {
  constexpr std::size_t most_shown = 5;
  const std::string hint = nearest_name(strays.front(), {declared.begin(), declared.end()});
  const std::size_t count = strays.size();
  strays.resize(std::min(count, most_shown));
  return fmt::format("no kernel has a tensor input for '{}'{} of the input group '{}'{}",
                     join(strays, "', '"),
                     count > most_shown ? fmt::format(" and {} more", count - most_shown) : "",
                     group, count == 1 ? hint : "");
}

}  // namespace

void check_input_groups(Config& config, const std::string& path) {
  for (const auto& [name, use] : uses_of_groups(config)) {
    if (!use.gives_inputs && !use.captured.empty()) {
      throw InputError(
          "{}: the tensors of the input group '{}' fit no kernel; name them as the reference "
          "does, and add their formats to \"types\" and their dimensions to \"shapes\"",
          path, name);
    }
    if (!use.gives_inputs) {
      use.first_subject->warnings.push_back(fmt::format(
          "the input group '{}' applies to no kernel that lists it, so it was not run", name));
    }
    std::vector<std::string> strays;
    std::ranges::set_difference(use.captured, use.tensors, std::back_inserter(strays));
    if (!strays.empty()) {
      use.first_subject->warnings.push_back(stray_tensors_warning(name, strays, use.tensors));
    }
  }
}

std::vector<std::string> unused_names(const SubjectConfig& subject, std::set<std::string> read) {
  read.insert(subject.names_traced.begin(), subject.names_traced.end());
  const ShapeConfig& any_shape = subject.shapes.front();
  std::vector<std::string> declared;
  declared.reserve(any_shape.bindings.dimensions.size());
  for (const auto& [name, extent] : any_shape.bindings.dimensions) {
    declared.push_back(name);
  }
  for (const auto& [name, format] : any_shape.bindings.types) {
    declared.push_back(name);
  }
  for (const ir::Port& input : any_shape.program.inputs) {
    if (input.value) {
      declared.push_back(input.name);
    }
  }

  std::map<std::string, std::string_view> sections;
  for (const auto& [name, format] : subject.types) {
    sections[name] = "types";
  }
  for (const ShapeConfig& shape : subject.shapes) {
    for (const auto& [name, formula] : shape.values) {
      sections[name] = "shapes";
      read.merge(formula.names());
    }
  }
  for (const Implementation& implementation : subject.implementations) {
    for (const auto& [name, formula] : implementation.values) {
      sections[name] = "values";
      read.merge(formula.names());
    }
  }

  std::vector<std::string> warnings;
  for (const auto& [name, section] : sections) {
    // A key in another letter case has been given a twin with the declared spelling.
    const auto is_taken = [&, lower = lower_case(name)](const std::string& other) {
      return lower_case(other) == lower && sections.contains(other);
    };
    if (!read.contains(name) && std::ranges::none_of(declared, is_taken)) {
      warnings.push_back(fmt::format(R"(nothing uses '{}' of "{}"{})", name, section,
                                     nearest_name(name, declared)));
    }
  }
  return warnings;
}

}  // namespace numoracle::config
