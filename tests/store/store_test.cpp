// Records, the store, the cache and merging. tests/released opens a store of format 1.
#include "store/store.hpp"

#include <cmath>
#include <limits>

#include "store/cache.hpp"
#include "store/merge.hpp"
#include "store/record.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "testing.hpp"

namespace numoracle::store {
namespace {

using testing::error_of;

Results results_of(const std::string& id) {
  score::RunFacts first{.differs = true, .distance = {.squared_error = {std::nan(""), 0.1}}};
  first.distance.needed_atol.fill(std::numeric_limits<double>::infinity());
  first.verdicts.set("torch", Verdict::rejected);
  score::RunFacts second;
  second.verdicts.set("numoracle", Verdict::inconclusive);
  second.verdicts.set("torch", Verdict::accepted);
  const score::Rejection rejection{1, "y[3] is low", {{"y", {0, 3}, -0.0, 1, 2}}};
  return {.cases = {{.group = "normal", .shape = "N=8", .power = {.elements = 8}}},
          .warnings = {"not UTF-8: \xFF"},
          .compilation = {.target = "sm_90a", .unchecked = "there is no nvcc"},
          .builds = {{id, {.fingerprint = id, .reached = false}}},
          .executions = {{id, {.runs = {first, second}, .rejection = rejection}}}};
}

Manifest manifest_of(const std::vector<std::string>& keys, Shard shard = {}) {
  Manifest manifest{.facts = {.campaign = "made"}, .keys = keys, .shard = shard};
  for (const std::string& key : keys) {
    manifest.facts.subjects.push_back({.name = key});
  }
  return manifest;
}

// Makes the output folder of a finished run, whose subjects "one" and "two" have a record each.
void write_run(const std::string& folder, Shard shard = {}) {
  const Descriptor lock = lock_folder(folder);
  Store store(folder, Store::Access::write);
  store.set_manifest(manifest_of({"one", "two"}, shard));
  store.add("one", results_of("a"));
  store.add("two", results_of("b"));
  store.mark_ended();
}

TEST_CASE("a record reads back whole, with each verdict under its oracle's name") {
  const std::string bytes = encode_results(results_of("a"));
  const Results results = decode_results(bytes).value();
  CHECK(encode_results(results) == bytes);
  CHECK(results.warnings.at(0) == "not UTF-8: \xFF");
  CHECK(results.compilation.target == "sm_90a");
  CHECK(results.builds.at("a").reached == false);
  const score::Execution& execution = results.executions.at("a");
  CHECK(execution.runs.at(0).verdicts.rejects("torch"));
  CHECK_THROWS_AS(execution.runs.at(0).verdicts.of("numoracle"), std::out_of_range);
  CHECK(execution.runs.at(1).verdicts.of("numoracle") == Verdict::inconclusive);
  CHECK(std::isnan(execution.runs.at(0).distance.squared_error.at(0)));
  CHECK(execution.runs.at(0).distance.squared_error.at(1) == 0.1);
  CHECK(std::isinf(execution.runs.at(0).distance.needed_atol.back()));
  CHECK(std::signbit(execution.rejection->samples.at(0).value));
  CHECK_FALSE(decode_results(bytes.substr(0, bytes.size() - 1)));
}

TEST_CASE("no flipped bit of the file changes what is loaded without an error") {
  const TemporaryFolder folder;
  write_run(folder.path());
  const auto contents = [&] {
    const Store store(folder.path(), Store::Access::read);
    std::string text = to_json(store.manifest()).dump();
    for (const auto& [key, results] : store.all_results()) {
      text += key + encode_results(results);
    }
    return text;
  };
  const std::string whole = contents();
  const std::string file = read_file(store_path(folder.path()));
  int noticed = 0;
  // The rows begin a few bytes before these texts, with SQLite's own lengths and types.
  for (const char* text : {"{\"campaign\"", "one\xA7"}) {
    const std::size_t start = file.find(text);
    REQUIRE(start != std::string::npos);
    for (std::size_t at = start - 6; at < start + 240; at += at < start + 4 ? 1 : 5) {
      std::string damaged = file;
      damaged[at] = static_cast<char>(damaged[at] ^ (1 << at % 8));
      write_file(store_path(folder.path()), damaged);
      try {
        const std::string loaded = contents();
        CHECK(loaded == whole);
      } catch (const InputError& error) {
        CHECK_CONTAINS(error.what(), "damaged");
        ++noticed;
      }
    }
  }
  CHECK(noticed > 100);
}

TEST_CASE("a new run drops the subject with a damaged record, and keeps the others") {
  const TemporaryFolder folder;
  write_run(folder.path());
  Store store(folder.path(), Store::Access::write);
  store.add("one", results_of("c"));
  Database(store_path(folder.path()), false)
      .execute("UPDATE results SET record = substr(record, 2) WHERE rowid = 1");
  store.set_manifest(manifest_of({"one", "two"}));
  CHECK(store.results("one").builds.empty());
  CHECK(store.results("two").builds.contains("b"));
  CHECK_FALSE(store.has_ended());
}

TEST_CASE("an entry of the cache that is no record is a miss") {
  const TemporaryFolder folder;
  const Cache cache(folder.path(), default_cache_bytes);
  cache_results(cache, "key", results_of("a"));
  CHECK(cached_results(cache, "key").value().builds.contains("a"));
  cache.put("results-key", std::string("\1\0\0\0\6\0\0\0normal", 14));
  CHECK_FALSE(cached_results(cache, "key"));
}

TEST_CASE("a merge names every shard that is absent, superseded or of another bundle") {
  const TemporaryFolder folder;
  const std::vector<std::string> shards = {folder / "0", folder / "1", folder / "2"};
  const std::string bundle = folder / "submitted";
  write_file(bundle, "tonight");
  const auto error = [&] { return error_of<InputError>([&] { check_shards(shards, bundle); }); };
  for (const int index : {0, 1}) {
    write_run(shards[index], {index, 3});
    write_file(kept_bundle_path(shards[index]), index == 0 ? "last night" : "tonight");
  }
  set_superseded(shards[1], true);
  CHECK_CONTAINS(error(), "0 (it ran another bundle");
  CHECK_CONTAINS(error(), "1 (its latest run failed");
  CHECK_CONTAINS(error(), "2 (there are no results");
  for (const int index : {0, 1, 2}) {
    write_run(shards[index], {index, 3});
    write_file(kept_bundle_path(shards[index]), "tonight");
  }
  CHECK(error() == "no error");
}

}  // namespace
}  // namespace numoracle::store
