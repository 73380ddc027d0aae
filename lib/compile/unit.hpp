// All that is needed to compile one instantiation of a kernel, on any machine with the toolkit.
#pragma once

#include <string>
#include <vector>

#include "edit/edit.hpp"

namespace numoracle::compile {

// Bytes of a file that the kernels do not reach, and that are blanked before compiling.
struct Unreached {
  std::string file;
  std::size_t begin = 0;
  std::size_t end = 0;
  bool is_body = false;  // A function's body gives way to a semicolon, which leaves a declaration.
};

// An #include directive that names a project header.
struct Inclusion {
  std::string file;  // Where the directive stands, and its bytes there.
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string included;  // A key of Unit::sources.
};

struct Unit {
  std::string main_file;
  edit::Sources sources;  // The main file and the project headers that it includes, unchanged.
  std::vector<std::string> pre_included;  // Those of them that come first, by nvcc's -include.
  std::vector<Unreached> unreached;
  std::vector<Inclusion> inclusions;
  // Declarations that edits may use. It is compiled at global scope, after the system headers that
  // the sources include and before the sources, and may include the toolkit's headers.
  std::string prelude;
  std::vector<std::string> defines;  // NAME or NAME=VALUE.
  std::vector<std::string> flags;    // In nvcc's spelling, such as --use_fast_math.
  int architecture = 80;
  std::vector<std::string> kernels;  // As C++ names them: "rms_norm<__nv_bfloat16, 8>".
};

json::Value to_json(const Unit& unit);
Unit unit_from_json(const json::Value& value);

}  // namespace numoracle::compile
