// Runs the builds of a campaign that neither the store nor the cache has yet.
#pragma once

#include <chrono>
#include <optional>

#include "campaign/bundle.hpp"
#include "campaign/host.hpp"
#include "store/cache.hpp"
#include "store/store.hpp"

namespace numoracle::campaign {

struct RunOptions {
  store::Shard shard;
  json::Value profile;  // It is null for the default profile.
  // No build starts after it; those left over stay pending.
  std::optional<std::chrono::steady_clock::time_point> deadline;
};

// Uses thread_count() threads, each with its own workers. Returns where the time went.
json::Value run_campaign(const Bundle& bundle, const Host& host, const RunOptions& options,
                         const store::Cache& cache, store::Store& store);

}  // namespace numoracle::campaign
