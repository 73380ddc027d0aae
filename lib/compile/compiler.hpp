// Source and edits to PTX, many edits in one call of the compiler.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compile/unit.hpp"

namespace numoracle::compile {

struct Build {
  bool compiled = false;
  std::string log;  // The compiler's errors, at the user's own files and lines.
  // A module of its own, which holds only this build. The original's has line information.
  std::string ptx;
  std::vector<std::string> entries;  // The PTX name of each of Unit::kernels.
  std::string fingerprint;           // Equal for builds that differ only in names and lines.
};

// One per process, used from one thread: precompiled headers work only where they were made.
class Compiler {
 public:
  Compiler();  // Throws EnvironmentError if there is no toolkit.
  ~Compiler();

  // The compiler and its version, for reports and cache keys.
  std::string describe() const;

  // One build for each edit, in order. An edit with no replacements builds the original.
  std::vector<Build> build(const Unit& unit, std::span<const edit::Edit> edits);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace numoracle::compile
