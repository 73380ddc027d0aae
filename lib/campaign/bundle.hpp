// A campaign with everything that needs libclang already done, and the file that carries it.
#pragma once

#include <string>
#include <vector>

#include "campaign/analysis.hpp"
#include "config/config.hpp"
#include "score/gates.hpp"

namespace numoracle::campaign {

// Format 2 keeps excerpts of tensor files, where format 1 kept the whole files.
inline constexpr int bundle_format = 2;
inline constexpr std::size_t max_bundle_bytes = std::size_t{4} << 30;

struct Bundle {
  std::string campaign_path;
  config::ConfigFiles files;
  config::Config config;
  score::Gates gates;
  Analyses analyses;
};

// `path` names a campaign, a kernel.json or a bundle.
Bundle open_campaign(const std::string& path, const AnalysisOptions& options,
                     const store::Cache& cache);

Bundle read_bundle(const std::string& path);

// Throws InputError rather than replace a file that is not a bundle.
void write_bundle(const Bundle& bundle, const std::string& path);

// Keeps only the mutants on lines that differ from a git revision.
void keep_changed_mutants(Bundle& bundle, const std::string& revision);

}  // namespace numoracle::campaign
