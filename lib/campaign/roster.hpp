// The builds that a campaign has, and the ones that a run has still to do.
#pragma once

#include <string>
#include <vector>

#include "campaign/bundle.hpp"
#include "campaign/host.hpp"
#include "store/manifest.hpp"

namespace numoracle::campaign {

// One build of a subject: an edit of the original, or a whole other implementation.
struct PlannedBuild {
  std::size_t implementation = 0;
  edit::Edit edit;

  bool is_original() const { return implementation == 0 && edit.role == edit::Role::original; }
};

// Lists the original first, and suppressed mutants too.
std::vector<PlannedBuild> list_builds(const Bundle& bundle, std::size_t subject);

// `profile` is null for the default one.
store::Manifest make_manifest(const Bundle& bundle, const Host& host, const json::Value& profile,
                              store::Shard shard, const store::Cache& cache);

// Gives, for each subject, the builds that are this shard's. A shard takes a stretch of the whole
// list, so that it has few subjects to prepare.
std::vector<std::vector<PlannedBuild>> builds_of_shard(const Bundle& bundle, store::Shard shard);

oracle::Options oracle_options(const json::Value& profile);

}  // namespace numoracle::campaign
