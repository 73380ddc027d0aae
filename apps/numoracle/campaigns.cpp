#include "campaigns.hpp"

#include "mutators/analyse.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/parallel.hpp"

namespace numoracle::app {
namespace {

// 90 or sm_90, as in a config.
std::optional<int> read_architecture(Arguments arguments) {
  for (std::string& text : arguments.values.at("--architecture")) {
    text.erase(0, text.starts_with("sm_") ? 3 : 0);
  }
  return arguments.integer("--architecture", 75, 199);
}

}  // namespace

std::vector<Option> with_campaign_options(std::vector<Option> own) {
  own.insert(own.begin(),
             {"CAMPAIGN", "A campaign, a kernel.json or a bundle", Option::Count::required});
  own.push_back({"--since", "Mutate only the lines that differ from this git revision"});
  own.push_back({"--jobs", "Threads to use; one for each core by default"});
  own.push_back({"--cache-size", "The cache's limit in MiB, 1024 by default; 0 turns it off"});
  return own;
}

std::vector<Option> with_machine_options(std::vector<Option> own) {
  own.push_back({"--backend",
                 "Where kernels run; auto takes a GPU if there is one",
                 Option::Count::optional,
                 {"auto", "gpu", "cpu"}});
  own.push_back({"--architecture", "The GPU that the emulator imitates, 90 by default"});
  own.push_back({"--timeout", "Seconds after which a launch on a GPU is a hang, 10 by default"});
  return own;
}

store::Cache open_cache(const Arguments& arguments) {
  const std::optional<double> mebibytes = arguments.number("--cache-size", 0, 1e9);
  return {cache_folder() + "/campaigns", mebibytes
                                             ? static_cast<std::uintmax_t>(*mebibytes * (1 << 20))
                                             : store::default_cache_bytes};
}

campaign::Bundle open_campaign(const Arguments& arguments) {
  set_thread_count(arguments.integer("--jobs", 1, 1024).value_or(0));
  const store::Cache cache = open_cache(arguments);
  campaign::Bundle bundle =
      campaign::open_campaign(arguments.text("CAMPAIGN"), {mutators::analyse}, cache);
  cache.trim();
  if (arguments.has("--since")) {
    campaign::keep_changed_mutants(bundle, arguments.text("--since"));
  }
  return bundle;
}

campaign::Machine find_machine(const Arguments& arguments, const config::Config& config) {
  using campaign::Backend;
  worker::WorkerOptions options;
  options.architecture = read_architecture(arguments).value_or(options.architecture);
  options.timeout_seconds =
      arguments.number("--timeout", 0.1, 86400).value_or(options.timeout_seconds);
  const std::map<std::string, Backend> backends{
      {"auto", Backend::automatic}, {"gpu", Backend::gpu}, {"cpu", Backend::cpu}};
  return campaign::find_machine(config, backends.at(arguments.text("--backend", "auto")), options);
}

}  // namespace numoracle::app
