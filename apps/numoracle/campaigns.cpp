#include "campaigns.hpp"

#include "config/expression.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/parallel.hpp"

namespace numoracle::app {

Option architecture_option() {
  return {"--architecture",
          "The GPU to build for if none is used, and that the emulator imitates; 90 by default"};
}

Option regions_only_option() {
  return {"--regions-only", "Leave out the noise test, so that every rejection is a proof",
          Option::Count::flag};
}

int read_architecture(const Arguments& arguments) {
  if (!arguments.has("--architecture")) {
    return worker::WorkerOptions().architecture;
  }
  const std::string text = arguments.text("--architecture");
  const std::optional<ptx::Target> target = config::target_named(text);
  constexpr int oldest = 75;
  constexpr int newest = 199;
  if (!target || target->architecture < oldest || target->architecture > newest) {
    throw InputError("--architecture: expected one from {} to {}, such as 90 or sm_90a, found '{}'",
                     oldest, newest, text);
  }
  return target->architecture;
}

std::vector<Option> with_campaign_options(std::vector<Option> own) {
  own.insert(own.begin(),
             {"CAMPAIGN", "A campaign, a kernel.json or a bundle", Option::Count::required});
  own.push_back({"--since", "Mutate only the lines that differ from this git revision"});
  own.push_back(regions_only_option());
  own.push_back({"--jobs", "Threads to use; one for each core by default"});
  own.push_back({"--cache-size", "The cache's limit in MiB, 1024 by default; 0 turns it off"});
  return own;
}

std::vector<Option> with_host_options(std::vector<Option> own) {
  own.push_back({"--backend",
                 "Where kernels run; auto takes a GPU if there is one",
                 Option::Count::optional,
                 {"auto", "gpu", "cpu"}});
  own.push_back(architecture_option());
  own.push_back({"--timeout", "Seconds after which a launch on a GPU is a hang, 10 by default"});
  return own;
}

store::Cache open_cache(const Arguments& arguments) {
  const std::optional<double> mebibytes = arguments.number("--cache-size", 0, 1e9);
  return {cache_folder() + "/campaigns", mebibytes
                                             ? static_cast<std::uintmax_t>(*mebibytes * (1 << 20))
                                             : store::default_cache_bytes};
}

campaign::Bundle open_campaign(const Arguments& arguments,
                               const campaign::AnalysisOptions& options) {
  set_thread_count(arguments.integer("--jobs", 1, 1024).value_or(0));
  const store::Cache cache = open_cache(arguments);
  campaign::Bundle bundle = campaign::open_campaign(arguments.text("CAMPAIGN"), options, cache);
  cache.trim();
  if (arguments.has("--regions-only")) {
    bundle.config.regions_only = true;
    if (bundle.gates.oracle == score::regions_oracle) {
      bundle.gates.oracle = score::main_oracle;
    }
  }
  if (arguments.has("--since")) {
    campaign::keep_changed_mutants(bundle, arguments.text("--since"));
  }
  return bundle;
}

campaign::Host find_host(const Arguments& arguments) {
  using campaign::Backend;
  worker::WorkerOptions options;
  options.architecture = read_architecture(arguments);
  options.timeout_seconds =
      arguments.number("--timeout", 0.1, 86400).value_or(options.timeout_seconds);
  const std::map<std::string, Backend> backends{
      {"auto", Backend::automatic}, {"gpu", Backend::gpu}, {"cpu", Backend::cpu}};
  return campaign::find_host(backends.at(arguments.text("--backend", "auto")), options);
}

}  // namespace numoracle::app
