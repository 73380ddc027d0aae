#include "store/store.hpp"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/file.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"

namespace numoracle::store {
namespace {

constexpr int application_id = 0x6E756D6F;  // "numo"
constexpr int busy_milliseconds = 30000;

Descriptor lock_folder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    throw InputError("{}: cannot make the output folder: {}", folder, error.message());
  }
  const std::string path = folder + "/lock";
  Descriptor lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) {
    return lock;
  }
  if (errno == EWOULDBLOCK) {
    throw InputError(
        "{}: another run is using this output folder; wait for it, or choose another "
        "with --out",
        folder);
  }
  throw EnvironmentError("{}: cannot lock it: {}", path, std::strerror(errno));
}

}  // namespace

class Store::Statement {
 public:
  Statement(const Store& store, const char* sql) : store_(store) {
    if (sqlite3_prepare_v2(store.database_.get(), sql, -1, &handle_, nullptr) != SQLITE_OK) {
      store.fail();
    }
  }
  ~Statement() { sqlite3_finalize(handle_); }
  Statement(const Statement&) = delete;
  Statement& operator=(const Statement&) = delete;

  // Each binds the next parameter, to bytes that must outlive the statement.
  Statement& text(std::string_view value) {
    return checked(sqlite3_bind_text64(handle_, ++bound_, value.data(), value.size(), SQLITE_STATIC,
                                       SQLITE_UTF8));
  }
  Statement& blob(std::string_view value) {
    return checked(
        sqlite3_bind_blob64(handle_, ++bound_, value.data(), value.size(), SQLITE_STATIC));
  }

  // Whether there is another row.
  bool step() {
    const int status = sqlite3_step(handle_);
    if (status != SQLITE_ROW && status != SQLITE_DONE) {
      store_.fail();
    }
    return status == SQLITE_ROW;
  }

  // The row's first column.
  int integer() const { return sqlite3_column_int(handle_, 0); }
  std::string_view bytes() const {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(handle_, 0));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(handle_, 0))};
  }

 private:
  Statement& checked(int status) {
    if (status != SQLITE_OK) {
      store_.fail();
    }
    return *this;
  }

  const Store& store_;
  sqlite3_stmt* handle_ = nullptr;
  int bound_ = 0;
};

Store::Store(const std::string& folder, Access access)
    : path_(folder + "/results.sqlite"), database_(nullptr, sqlite3_close) {
  if (access == Access::write) {
    lock_ = lock_folder(folder);
  } else if (!file_exists(path_)) {
    throw InputError("{}: there are no results here; name the --out folder of a run", folder);
  }
  // A reader may have to roll back what a killed writer left, so it asks to write too; SQLite falls
  // back to reading where it cannot. An absolute path is never taken for a URI.
  sqlite3* handle = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | (access == Access::write ? SQLITE_OPEN_CREATE : 0);
  const int status = sqlite3_open_v2(absolute_path(path_).c_str(), &handle, flags, nullptr);
  database_.reset(handle);
  if (status != SQLITE_OK) {
    fail();
  }
  sqlite3_busy_timeout(handle, busy_milliseconds);
  prepare_schema(access);
}

// The journal is SQLite's default one: a write-ahead log does not work on a network file system.
void Store::prepare_schema(Access access) const {
  const auto number = [&](const char* sql) {
    Statement statement(*this, sql);
    statement.step();
    return statement.integer();
  };
  if (access == Access::write && number("SELECT count(*) FROM sqlite_master") == 0) {
    execute(fmt::format(R"(BEGIN;
        PRAGMA application_id = {}; PRAGMA user_version = {};
        CREATE TABLE manifest (json TEXT NOT NULL, ended INTEGER NOT NULL);
        CREATE TABLE results (subject_key TEXT NOT NULL, record BLOB NOT NULL);
        CREATE INDEX results_by_subject ON results (subject_key);
        COMMIT)",
                        application_id, store_format));
  }
  if (number("PRAGMA application_id") != application_id) {
    throw InputError("{}: this is not a result store of numoracle", path_);
  }
  if (const int format = number("PRAGMA user_version"); format > store_format) {
    throw InputError(
        "{}: the store has format {}, which is newer than this numoracle's {}; upgrade "
        "numoracle, or choose another folder",
        path_, format, store_format);
  }
}

void Store::execute(const std::string& sql) const {
  if (sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    fail();
  }
}

void Store::fail() const {
  const int code = sqlite3_errcode(database_.get());
  const char* cause = sqlite3_errmsg(database_.get());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
    throw InputError("{}: {}; delete the file and run again", path_, cause);
  }
  throw EnvironmentError("{}: {}; what was stored is safe, and the same command resumes", path_,
                         cause);
}

void Store::set_manifest(const Manifest& manifest) {
  const std::string text = to_json(manifest).dump();
  if (Statement(*this, "SELECT 1 FROM manifest WHERE json = ?").text(text).step()) {
    return;
  }
  if (Statement earlier(*this, "SELECT json FROM manifest"); earlier.step()) {
    const std::string name = json::parse(earlier.bytes(), path_).at("campaign").string();
    if (name != manifest.facts.campaign) {
      log::warn(fmt::format("{}: the results of the campaign '{}' are replaced", path_, name));
    }
  }
  execute("BEGIN IMMEDIATE; DELETE FROM manifest");
  Statement(*this, "INSERT INTO manifest VALUES (?, 0)").text(text).step();
  const std::string keys = json::Value(manifest.keys).dump();
  Statement(*this, "DELETE FROM results WHERE instr(?, subject_key) = 0").text(keys).step();
  execute("COMMIT");
}

void Store::mark_ended() {
  execute("UPDATE manifest SET ended = 1 WHERE NOT ended");
}

bool Store::has_ended() const {
  return Statement(*this, "SELECT 1 FROM manifest WHERE ended").step();
}

Manifest Store::manifest() const {
  Statement row(*this, "SELECT json FROM manifest");
  if (!row.step()) {
    throw InputError("{}: the run stopped before it had stored anything", path_);
  }
  return manifest_from_json(json::parse(row.bytes(), path_));
}

void Store::add(const std::string& key, const Results& results) {
  const std::string record = encode(results);
  const std::scoped_lock lock(mutex_);
  Statement(*this, "INSERT INTO results VALUES (?, ?)").text(key).blob(record).step();
}

Results Store::results(const std::string& key) const {
  Statement rows(*this, "SELECT record FROM results WHERE subject_key = ? ORDER BY rowid");
  rows.text(key);
  Results all;
  while (rows.step()) {
    all.merge(decode_results(rows.bytes(), path_));
  }
  return all;
}

Manifest Store::load() const {
  Manifest loaded = manifest();
  for (std::size_t i = 0; i < loaded.keys.size(); ++i) {
    add_results(loaded.facts.subjects[i], results(loaded.keys[i]));
  }
  return loaded;
}

std::string kept_bundle_path(const std::string& folder) {
  return folder + "/campaign.bundle";
}

}  // namespace numoracle::store
