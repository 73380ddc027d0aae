#include "mutators/syntax/source.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace numoracle::mutators {
namespace {

struct Brackets {
  bool balanced = true;
  bool has_outer_comma = false;
};

Brackets brackets_of(std::span<const SourceToken> tokens) {
  Brackets result;
  int depth = 0;
  for (const SourceToken& token : tokens) {
    if (token.in_directive || token.skipped) {
      continue;
    }
    if (token.text == "(" || token.text == "[" || token.text == "{") {
      ++depth;
    } else if (token.text == ")" || token.text == "]" || token.text == "}") {
      --depth;
    } else if (token.text == "," && depth == 0) {
      result.has_outer_comma = true;
    }
    result.balanced = result.balanced && depth >= 0;
  }
  result.balanced = result.balanced && depth == 0;
  return result;
}

}  // namespace

std::span<const SourceToken> SourceFile::tokens_in(std::size_t begin, std::size_t end) const {
  const auto starts_before = [](const SourceToken& token, std::size_t offset) {
    return token.begin < offset;
  };
  const auto first = std::lower_bound(tokens.begin(), tokens.end(), begin, starts_before);
  return {first, std::lower_bound(first, tokens.end(), end, starts_before)};
}

edit::Position SourceFile::position(std::size_t offset) const {
  const std::string_view before = std::string_view(text).substr(0, offset);
  const std::size_t line_start = before.rfind('\n') + 1;  // It is 0 on the first line.
  return {static_cast<int>(std::count(before.begin(), before.end(), '\n')) + 1,
          static_cast<int>(before.size() - line_start) + 1};
}

bool Span::contains(const Span& inner) const {
  return file == inner.file && begin <= inner.begin && inner.end <= end;
}

std::span<const SourceToken> Span::tokens() const {
  return file == nullptr ? std::span<const SourceToken>() : file->tokens_in(begin, end);
}

std::string Span::text() const {
  std::string result;
  const SourceToken* previous = nullptr;
  for (const SourceToken& token : tokens()) {
    if (token.in_directive || token.skipped) {
      continue;
    }
    if (previous != nullptr && previous->end != token.begin) {
      result += ' ';
    }
    // A token that follows a line splice starts with it.
    const std::size_t splice = token.text.starts_with('\\') ? token.text.find('\n') + 1 : 0;
    result += token.text.substr(splice);
    previous = &token;
  }
  return result;
}

std::string Span::place() const {
  const edit::Position start = file->position(begin);
  return fmt::format("{}:{}:{}", file->name, start.line, start.column);
}

bool is_self_contained(const Span& span) {
  const std::span<const SourceToken> tokens = span.tokens();
  if (tokens.empty() || tokens.front().begin != span.begin || tokens.back().end != span.end) {
    return false;
  }
  const Brackets brackets = brackets_of(tokens);
  const auto fits = [&](const Expansion& use) {
    const bool apart = use.end <= span.begin || span.end <= use.begin;
    const bool around = span.begin <= use.begin && use.end <= span.end;
    const bool in_argument =
        use.begin < span.begin && span.end < use.end && !brackets.has_outer_comma;
    return apart || around || in_argument;
  };
  const std::vector<Expansion>& uses = span.file->expansions;
  return brackets.balanced && std::all_of(uses.begin(), uses.end(), fits);
}

const Expansion* expansion_at(const Span& span) {
  if (span.file == nullptr) {
    return nullptr;
  }
  for (const std::size_t offset : {span.begin, span.end - 1}) {
    const Expansion* innermost = nullptr;
    for (const Expansion& use : span.file->expansions) {
      const bool holds = use.begin <= offset && offset < use.end;
      if (holds && (innermost == nullptr || use.begin > innermost->begin)) {
        innermost = &use;
      }
    }
    if (innermost != nullptr) {
      return innermost;
    }
  }
  return nullptr;
}

}  // namespace numoracle::mutators
