#include "store/database.hpp"

#include <sqlite3.h>

#include "support/error.hpp"
#include "support/files.hpp"

namespace numoracle::store {

// A reader may have to roll back what a killed writer left, so it asks to write too; SQLite falls
// back to reading where it cannot. The journal is SQLite's default one, since a write-ahead log
// does not work on a network file system.
Database::Database(std::string path, bool create)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  constexpr int busy_milliseconds = 30000;
  sqlite3* handle = nullptr;
  const int flags = SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0);
  // SQLite never takes an absolute path for a URI.
  const int status = sqlite3_open_v2(real_path(path_).c_str(), &handle, flags, nullptr);
  handle_.reset(handle);
  if (status != SQLITE_OK) {
    fail();
  }
  sqlite3_busy_timeout(handle, busy_milliseconds);
}

void Database::execute(const std::string& sql) const {
  if (sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    fail();
  }
}

int Database::number(const char* sql) const {
  Query query(*this, sql);
  query.step();
  return query.integer(0);
}

// Our statements are right, so a plain SQLITE_ERROR means that the file's tables are not ours.
void Database::fail() const {
  const int code = sqlite3_errcode(handle_.get());
  const char* cause = sqlite3_errmsg(handle_.get());
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) {
    throw InputError("{}: the store is damaged ({}); delete the file and run again", path_, cause);
  }
  throw EnvironmentError("{}: {}; what was stored is safe, and the same command resumes", path_,
                         cause);
}

Query::Query(const Database& database, const char* sql)
    : database_(database), handle_(nullptr, sqlite3_finalize) {
  sqlite3_stmt* handle = nullptr;
  checked(sqlite3_prepare_v2(database.handle_.get(), sql, -1, &handle, nullptr));
  handle_.reset(handle);
}

Query& Query::text(std::string_view value) {
  return checked(sqlite3_bind_text64(handle_.get(), ++bound_, value.data(), value.size(),
                                     SQLITE_STATIC, SQLITE_UTF8));
}

Query& Query::blob(std::string_view value) {
  return checked(
      sqlite3_bind_blob64(handle_.get(), ++bound_, value.data(), value.size(), SQLITE_STATIC));
}

bool Query::step() {
  const int status = sqlite3_step(handle_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) {
    database_.fail();
  }
  return status == SQLITE_ROW;
}

int Query::integer(int column) const {
  return sqlite3_column_int(handle_.get(), column);
}

std::string_view Query::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(handle_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(handle_.get(), column))};
}

Query& Query::checked(int status) {
  if (status != SQLITE_OK) {
    database_.fail();
  }
  return *this;
}

}  // namespace numoracle::store
