// The results of a run, in one SQLite file of its output folder, written as they come.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "store/manifest.hpp"
#include "support/descriptor.hpp"

struct sqlite3;

namespace numoracle::store {

inline constexpr int store_format = 1;

class Store {
 public:
  enum class Access { read, write };

  // A writer makes the folder and the file if need be, and has the folder to itself until it is
  // destroyed. Throws InputError if another has it, or if the file's format is newer.
  Store(const std::string& folder, Access access);

  // Drops the results of subjects that the new manifest does not have.
  void set_manifest(const Manifest& manifest);
  Manifest manifest() const;

  // Whether a run of this manifest came to its end, or to its time limit, without being cut off.
  void mark_ended();
  bool has_ended() const;

  // All or nothing. Safe to call from several threads at once.
  void add(const std::string& key, const Results& results);
  Results results(const std::string& key) const;

  // The manifest, with every result filled into its facts.
  Manifest load() const;

 private:
  class Statement;

  void execute(const std::string& sql) const;
  void prepare_schema(Access access) const;
  [[noreturn]] void fail() const;

  std::string path_;
  Descriptor lock_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::mutex mutex_;
};

// The copy of the campaign that an output folder keeps, for `replay`.
std::string kept_bundle_path(const std::string& folder);

}  // namespace numoracle::store
