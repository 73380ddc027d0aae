#include "campaign/python_subject.hpp"

#include "campaign/config/implementations.hpp"
#include "campaign/workers/worker.hpp"
#include "support/files.hpp"

namespace numoracle::campaign {
namespace {

json::Value ask(const json::Value& request, const WorkerOptions& options) {
  const SharedMemory memory;
  return Worker(worker_command(Language::python, options), memory).request(request);
}

}  // namespace

Analysed analyse_python(const Config& config, const SubjectConfig& subject,
                        const Implementation& implementation) {
  const bool is_original = implementation.role == Implementation::Role::original;
  json::Object types;
  for (const auto& [name, format] : subject.types) {
    types.emplace_back(name, name_of(format));
  }
  const json::Value request =
      json::Object{{"op", "analyse"},
                   {"subject", subject.name},
                   {"settings", implementation.settings},
                   {"file", absolute_path(source_path(implementation.settings))},
                   {"root", config.root},
                   {"types", types},
                   {"shapes", describe_shapes(subject, implementation)},
                   {"mutants", is_original && subject.mutants.enabled},
                   {"variants", is_original && config.generated_variants},
                   {"operators", subject.mutants.operators},
                   {"functions", subject.mutants.functions}};
  return analysed_from_json(ask(request, {}));
}

std::string python_toolchain(const WorkerOptions& options) {
  return ask(json::Object{{"op", "describe"}}, options).at("toolchain").string();
}

}  // namespace numoracle::campaign
