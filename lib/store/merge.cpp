#include "store/merge.hpp"

#include <algorithm>

#include "store/record.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace numoracle::store {
namespace {

// Says what tells two shards' manifests apart, if anything does.
std::optional<std::string> difference(const json::Value& first, const json::Value& other) {
  for (const char* key : {"shards", "backend", "device", "compiler", "seed", "oracles", "gates"}) {
    if (first.at(key).dump() != other.at(key).dump()) {
      return fmt::format("{}: {} against {}", key, other.at(key).dump(), first.at(key).dump());
    }
  }
  const json::Array& ours = first.at("subjects").array();
  const json::Array& theirs = other.at("subjects").array();
  if (ours.size() != theirs.size()) {
    return fmt::format("subjects: {} against {}", theirs.size(), ours.size());
  }
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i].dump() != theirs[i].dump()) {
      return fmt::format("{} differs in its source, config, mutants, profile or build of numoracle",
                         ours[i].at("name").string());
    }
  }
  return std::nullopt;
}

std::string digest_of_file(const std::string& path) {
  return digest(read_file(path, SIZE_MAX));
}

// A shard that failed before it began, or was never started, leaves its folder as it was. The
// shards of an earlier night agree with each other, so comparing them does not show this.
void require_fresh_results(const std::vector<std::string>& folders,
                           const std::optional<std::string>& bundle) {
  const std::string wanted = bundle ? digest_of_file(*bundle) : "";
  std::vector<std::string> stale;
  for (const std::string& folder : folders) {
    const std::string kept = kept_bundle_path(folder);
    if (!file_exists(store_path(folder))) {
      stale.push_back(folder + " (there are no results here)");
      continue;
    }
    // A store of a newer format is refused as that, before anything else is said of it.
    const Store readable(folder, Store::Access::read);
    if (is_superseded(folder)) {
      stale.push_back(folder + " (its latest run failed, or never started)");
    } else if (bundle && (!file_exists(kept) || digest_of_file(kept) != wanted)) {
      stale.push_back(folder + " (it ran another bundle)");
    }
  }
  if (!stale.empty()) {
    throw InputError("shards that did not run: {}; run them, and merge again", join(stale, ", "));
  }
}

}  // namespace

void check_shards(const std::vector<std::string>& folders,
                  const std::optional<std::string>& bundle) {
  require_fresh_results(folders, bundle);
  std::map<int, std::string> seen;
  std::vector<std::string> unfinished;
  json::Value first;
  for (const std::string& folder : folders) {
    const Store store(folder, Store::Access::read);
    const Manifest manifest = store.manifest();
    if (!store.has_ended()) {
      unfinished.push_back(
          fmt::format("{}/{} in {}", manifest.shard.index, manifest.shard.count, folder));
    }
    if (first.is_null()) {
      first = to_json(manifest);
    } else if (const auto cause = difference(first, to_json(manifest))) {
      throw InputError("{} is not a shard of the same run as {} ({})", folder, folders.front(),
                       *cause);
    }
    if (const auto [earlier, added] = seen.emplace(manifest.shard.index, folder); !added) {
      throw InputError("{} and {} are both shard {}/{}", earlier->second, folder,
                       manifest.shard.index, manifest.shard.count);
    }
  }
  const auto count = static_cast<int>(first.at("shards").integer());
  std::vector<std::string> missing;
  for (int index = 0; index < count; ++index) {
    if (!seen.contains(index)) {
      missing.push_back(fmt::format("{}/{}", index, count));
    }
  }
  if (!missing.empty()) {
    throw InputError("missing shards: {}; run each with --shard, and merge again",
                     join(missing, ", "));
  }
  if (!unfinished.empty()) {
    throw InputError("unfinished shards: {}; their own commands resume them",
                     join(unfinished, ", "));
  }
}

void merge_shards(const std::vector<std::string>& folders, const std::string& out, Store& merged) {
  std::map<std::string, Results> all;
  for (const std::string& folder : folders) {
    for (auto& [key, results] : Store(folder, Store::Access::read).all_results()) {
      all[key].merge(std::move(results));
    }
  }
  Manifest manifest = Store(folders.front(), Store::Access::read).manifest();
  manifest.shard = {};
  merged.set_manifest(manifest);
  for (const auto& [key, results] : all) {
    // Merging the same shards again must not grow the store.
    if (encode_results(results) != encode_results(merged.results(key))) {
      merged.add(key, results);
    }
  }
  merged.mark_ended();
  if (const std::string bundle = kept_bundle_path(folders.front()); file_exists(bundle)) {
    write_file(kept_bundle_path(out), read_file(bundle, SIZE_MAX));
  }
}

}  // namespace numoracle::store
