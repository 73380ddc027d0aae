#include "campaigns.hpp"

#include <algorithm>
#include <cstdio>

#include "mutators/analyse.hpp"
#include "report/report.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"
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

Exit conclude(const store::Store& store, const std::string& folder) {
  const store::Manifest manifest = store.load();
  score::Score score = score::score(manifest.facts);
  const bool is_whole = manifest.shard.count == 1;
  if (is_whole) {
    score.gates = score::check_gates(manifest.gates, score);
  }
  report::write_all(score, folder);
  std::fputs(report::terminal(score).c_str(), stdout);
  log::info(fmt::format("wrote {0}/report.json and {0}/report.html", folder));

  if (score.false_alarms() > 0 || !score.gates_pass() ||
      !score.correct_builds_with(score::Status::crashed).empty()) {
    return Exit::rejected;
  }
  const auto has_not_run = [](const score::SubjectScore& subject) {
    return subject.correct_runs == 0;
  };
  const bool lacks_runs = is_whole && std::ranges::any_of(score.subjects, has_not_run);
  return score.uncertified_subjects().empty() && !lacks_runs ? Exit::success : Exit::inconclusive;
}

}  // namespace numoracle::app
