// The cache keeps work between campaigns, in one file for each key. A missing, damaged or
// unwritable cache only costs time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "store/results.hpp"

namespace numoracle::store {

inline constexpr std::uintmax_t default_cache_bytes = std::uintmax_t{1} << 30;

class Cache {
 public:
  // With a limit of 0 the cache holds nothing, and leaves the folder alone.
  Cache(std::string folder, std::uintmax_t limit_bytes)
      : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

  std::optional<std::string> get(const std::string& key) const;
  void put(const std::string& key, const std::string& value) const;

  // Removes the entries used longest ago until the rest are within the limit.
  void trim() const;

 private:
  std::string folder_;
  std::uintmax_t limit_bytes_;
};

// These keep the results of a subject under its key in the manifest.
std::optional<Results> cached_results(const Cache& cache, const std::string& subject_key);
void cache_results(const Cache& cache, const std::string& subject_key, const Results& results);

// Every key includes this digest of the running program, so that no entry outlives a change to it.
const std::string& program_digest();

}  // namespace numoracle::store
