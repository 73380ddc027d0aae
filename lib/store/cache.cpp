#include "store/cache.hpp"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <vector>

#include "store/record.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/hash.hpp"
#include "support/log.hpp"

namespace numoracle::store {
namespace {

namespace fs = std::filesystem;

// An entry starts with the digest of its value.
constexpr std::size_t digest_length = 32;

constexpr const char* results_prefix = "results-";

}  // namespace

std::optional<std::string> Cache::get(const std::string& key) const {
  const std::string path = folder_ + "/" + key;
  std::string entry;
  try {
    entry = read_file(path, limit_bytes_);
  } catch (const InputError&) {
    return std::nullopt;
  }
  std::string value = entry.substr(std::min(digest_length, entry.size()));
  if (!entry.starts_with(digest(value))) {
    return std::nullopt;
  }
  std::error_code read_only;
  fs::last_write_time(path, fs::file_time_type::clock::now(), read_only);
  return value;
}

void Cache::put(const std::string& key, const std::string& value) const {
  if (digest_length + value.size() > limit_bytes_) {
    return;
  }
  try {
    write_file(folder_ + "/" + key, digest(value) + value);
  } catch (const EnvironmentError& error) {
    static std::once_flag warned;
    std::call_once(warned, [&] { log::warn(fmt::format("not caching: {}", error.what())); });
  }
}

void Cache::trim() const {
  if (limit_bytes_ == 0) {
    return;
  }
  struct Entry {
    fs::file_time_type used;
    std::uintmax_t size;
    std::string path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_, error)) {
    Entry entry{file.last_write_time(error), file.file_size(error), file.path()};
    if (!error) {
      entries.push_back(std::move(entry));
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.size;
    if (total > limit_bytes_) {
      fs::remove(entry.path, error);
    }
  }
}

std::optional<Results> cached_results(const Cache& cache, const std::string& subject_key) {
  const std::optional<std::string> bytes = cache.get(results_prefix + subject_key);
  return bytes ? decode_results(*bytes) : std::nullopt;
}

void cache_results(const Cache& cache, const std::string& subject_key, const Results& results) {
  cache.put(results_prefix + subject_key, encode_results(results));
}

const std::string& program_digest() {
  static const std::string value = digest(read_file("/proc/self/exe", SIZE_MAX));
  return value;
}

}  // namespace numoracle::store
