#include "store/merge.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle::store {
namespace {

// What tells two shards' campaigns apart; nothing if they are the same.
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

}  // namespace

void check_shards(const std::vector<std::string>& folders) {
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
  Manifest manifest = Store(folders.front(), Store::Access::read).manifest();
  manifest.shard = {};
  merged.set_manifest(manifest);
  for (const std::string& key : manifest.keys) {
    Results all;
    for (const std::string& folder : folders) {
      all.merge(Store(folder, Store::Access::read).results(key));
    }
    if (!all.builds.empty() && encode(all) != encode(merged.results(key))) {
      merged.add(key, all);
    }
  }
  merged.mark_ended();
  if (const std::string bundle = kept_bundle_path(folders.front()); file_exists(bundle)) {
    write_file(kept_bundle_path(out), read_file(bundle, SIZE_MAX));
  }
}

}  // namespace numoracle::store
