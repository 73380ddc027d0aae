// numoracle mutants: what a campaign would run.
#include "campaign/replay.hpp"
#include "campaigns.hpp"
#include "support/error.hpp"
#include "support/log.hpp"

namespace numoracle::app {
namespace {

Exit list_mutants(const Arguments& arguments) {
  const campaign::Bundle bundle = open_campaign(
      arguments, {.architecture = read_architecture(arguments), .for_running = false});
  if (arguments.has("--diff")) {
    const campaign::LocatedBuild build = campaign::find_build(bundle, arguments.text("--diff"));
    fmt::print("{}", campaign::describe_build(bundle, build));
    return Exit::success;
  }
  const bool lists_permitted = arguments.has("--permitted");
  if (lists_permitted && arguments.has("--variants")) {
    throw InputError("--permitted and --variants ask for two different lists; give one of them");
  }
  const edit::Role role = arguments.has("--variants") ? edit::Role::variant : edit::Role::mutant;
  for (std::size_t i = 0; i < bundle.analyses.size(); ++i) {
    const campaign::Analysed& original = bundle.analyses[i].front();
    for (const std::string& warning : original.warnings) {
      log::warn(fmt::format("{}: {}", bundle.config.subjects[i].name, warning));
    }
    for (const edit::Edit& edit : lists_permitted ? original.permitted : original.edits) {
      if (edit.role == role) {
        fmt::print("{}\t{}:{}:{}\t{}\t{}{}\n", edit.id, edit.file, edit.begin.line,
                   edit.begin.column, edit.operator_name, edit.description,
                   edit.suppressed ? " (suppressed: " + *edit.suppressed + ")" : "");
      }
    }
  }
  return Exit::success;
}

const Registration mutants_command({
    "mutants",
    "List a campaign's mutants",
    with_campaign_options({
        {"--diff", "Show the mutant with this id"},
        {"--variants", "List the generated variants instead", Option::Count::flag},
        {"--permitted", "List the edits that are no mutants because the reference permits them",
         Option::Count::flag},
        architecture_option(),
    }),
    list_mutants,
});

}  // namespace
}  // namespace numoracle::app
