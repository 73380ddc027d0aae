// Work kept between campaigns, one file for each key. A missing, damaged or unwritable cache only
// costs time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace numoracle::store {

inline constexpr std::uintmax_t default_cache_bytes = std::uintmax_t{1} << 30;

class Cache {
 public:
  // With a limit of 0 it holds nothing, and leaves the folder alone.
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

// A digest of this very program, so that no key outlives a change to it.
const std::string& program_digest();

}  // namespace numoracle::store
