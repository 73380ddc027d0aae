// Wraps an SQLite file and its statements, with errors that name the file and say what to do.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace numoracle::store {

class Database {
 public:
  Database(std::string path, bool create);

  const std::string& path() const { return path_; }

  // Runs statements that take no parameters, and drops their rows.
  void execute(const std::string& sql) const;

  // Returns the first column of a query's first row.
  int number(const char* sql) const;

 private:
  friend class Query;

  [[noreturn]] void fail() const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

// A query is one statement, which is prepared, given its parameters and stepped through.
class Query {
 public:
  Query(const Database& database, const char* sql);

  // Each binds the next parameter, to bytes that must outlive the query.
  Query& text(std::string_view value);
  Query& blob(std::string_view value);

  // Moves to the next row, and returns false if there is none.
  bool step();

  int integer(int column) const;
  std::string_view bytes(int column) const;  // They last until the next step.

 private:
  Query& checked(int status);

  const Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  int bound_ = 0;
};

}  // namespace numoracle::store
