// One run of clang over a kernel's source, and the project files that it read.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compile/analysis.hpp"
#include "mutators/clang/cursor.hpp"
#include "mutators/clang/invocation.hpp"

namespace numoracle::mutators::clang {

struct Error {
  Span where;  // Empty. It has no file if the error is outside the project.
  std::string place;
  std::string message;
  int kernel = -1;  // The request's kernel whose name it is about, if any.

  std::string text() const { return place + ": " + message; }
};

struct Include {
  CXFile from = nullptr;
  CXFile included = nullptr;  // Null if it was not found.
  Span span;                  // It has no file if the directive is outside the project.
  std::string header;
};

struct Macro {
  CXFile file = nullptr;
  Span span;  // Of a project's definition.
};

class Parse {
 public:
  // Adds the project's files to `files`, the main file first.
  Parse(const compile::AnalysisRequest& request, std::deque<SourceFile>& files);

  // The project file that this is; null for any other.
  const SourceFile* project_file(CXFile file) const;
  bool in_project(Cursor cursor) const;

  // The text of a cursor. What a macro's argument holds is found there, and what its body holds
  // is found at the macro's use.
  Span span_of(Cursor cursor) const;

  // The same, but a macro's use is taken whole.
  Span outer_span_of(Cursor cursor) const;

  // The place of the cursor's name, as an empty span.
  Span place_of(Cursor cursor) const;
  CXFile file_of(Cursor cursor) const;

  std::vector<Cursor> declarations;      // The project's, at the top level.
  std::vector<Cursor> kernel_addresses;  // The variable that names each of the request's kernels.
  std::vector<Include> includes;         // Every one, in order, the system headers' too.
  std::vector<Include> pre_includes;     // Those of them that the request's -include made.
  std::multimap<std::string, Macro, std::less<>> macros;
  std::set<CXFile> entered;  // Files with directives that the sources were the first to include.
  std::vector<Error> errors;

 private:
  void start(const compile::AnalysisRequest& request);
  CXFile unique(CXFile file) const;
  void read_top_level(Cursor cursor);
  void add_file(CXFile file);
  void read_tokens(CXFile file, SourceFile& source) const;
  void read_errors();

  std::string root_;
  std::set<std::string> pre_included_;
  std::deque<SourceFile>& files_;
  std::map<CXFile, SourceFile*> project_;
  CXFile main_file_ = nullptr;
  std::size_t main_size_ = 0;  // Lines that name the kernels follow the main file's own text.
  std::vector<std::size_t> kernel_offsets_;
  mutable std::map<CXFile, CXFile> unique_files_;
  mutable std::map<std::string, CXFile> files_by_path_;
  TranslationUnit unit_;
};

}  // namespace numoracle::mutators::clang
