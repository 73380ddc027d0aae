// Holds a project file as tokens, so that an edit can check what is really written at its site.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "edit/edit.hpp"

namespace numoracle::mutators {

struct SourceToken {
  std::size_t begin = 0;  // These are byte offsets, and the end is exclusive.
  std::size_t end = 0;
  std::string_view text;
  bool is_word = false;  // Identifiers and keywords are words.
  bool in_directive = false;
  bool skipped = false;  // It is in a branch of an #if that was not taken.
};

struct SourceFile;

struct Span {
  const SourceFile* file = nullptr;  // It is null outside the project.
  std::size_t begin = 0;
  std::size_t end = 0;

  bool operator==(const Span&) const = default;
  bool contains(const Span& inner) const;
  std::span<const SourceToken> tokens() const;

  // Returns the span's tokens on one line, without comments.
  std::string text() const;

  // Returns "FILE:LINE:COLUMN".
  std::string place() const;
};

// A use of a macro, with its arguments.
struct Expansion {
  std::string name;
  std::size_t begin = 0;
  std::size_t end = 0;
  bool of_project = false;  // Whether a project file defines the macro.
  Span definition;  // It runs from the name to the end of the body, if the macro is the project's.
};

struct SourceFile {
  std::string name;  // A key of Unit::sources.
  std::string text;
  std::vector<SourceToken> tokens;
  std::vector<SourceToken> comments;
  std::vector<Expansion> expansions;

  // The tokens that start in [begin, end).
  std::span<const SourceToken> tokens_in(std::size_t begin, std::size_t end) const;
  edit::Position position(std::size_t offset) const;
};

// Whether the span is whole tokens with balanced brackets, and lies either around each macro that
// it meets or within one of its arguments.
bool is_self_contained(const Span& span);

// The innermost macro use that the span starts in, or else ends in; null if there is none.
const Expansion* expansion_at(const Span& span);

}  // namespace numoracle::mutators
