// One call of a compiler on copies of a unit, and what can be read from its output.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "compile/backend.hpp"
#include "compile/compiler.hpp"
#include "compile/source.hpp"

namespace numoracle::compile {

struct BatchResult {
  std::vector<Build> builds;     // One for each edit, or none if there was an error.
  std::string log;               // At the user's files and lines.
  std::set<std::size_t> blamed;  // The edits that the log names.
};

class Batcher {
 public:
  Batcher(const Unit& unit, Backend& backend);

  // Compiles at global scope, as the user does.
  Build build_alone(const edit::Edit& edit, bool with_lines) const;

  // Compiles each in a namespace. The edits must add the same flags.
  BatchResult build_together(std::span<const edit::Edit* const> edits) const;

  // How many copies one call should take.
  std::size_t capacity() const;

 private:
  BatchResult translate(const Translation& translation, std::size_t copies) const;
  std::string readable_log(std::string_view log) const;
  std::string with_file_names(const std::string& ptx) const;

  const Unit& unit_;
  Backend& backend_;
  Source source_;
  std::string header_;
};

}  // namespace numoracle::compile
