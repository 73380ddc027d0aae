// numoracle replay: one mutant of a run again.
#include "campaign/replay.hpp"
#include "campaigns.hpp"
#include "support/error.hpp"

namespace numoracle::app {
namespace {

Exit replay(const Arguments& arguments) {
  const std::string folder = arguments.text("DIR");
  const store::Manifest manifest = store::Store(folder, store::Store::Access::read).manifest();
  const campaign::Bundle bundle = campaign::read_bundle(store::kept_bundle_path(folder));
  const campaign::LocatedBuild build = campaign::find_build(bundle, arguments.text("MUTANT_ID"));
  const campaign::Host host = find_host(arguments);
  campaign::require_architectures(host, bundle.config);
  fmt::print("{}\n{}", campaign::describe_build(bundle, build),
             campaign::replay(bundle, build, host, manifest.profile));
  return Exit::success;
}

const Registration replay_command({
    "replay",
    "Run one mutant or variant again, and explain the verdict",
    with_host_options({
        {"DIR", "The output folder of a run", Option::Count::required},
        {"MUTANT_ID", "An id from its report, or the end of one", Option::Count::required},
    }),
    replay,
});

}  // namespace
}  // namespace numoracle::app
