#include "compile/directives.hpp"

#include <algorithm>
#include <cctype>

namespace numoracle::compile {
namespace {

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// Steps over source text one token, comment or blank at a time.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  std::size_t position() const { return at_; }
  bool done() const { return at_ >= text_.size(); }
  bool sees(std::string_view prefix) const { return text_.substr(at_).starts_with(prefix); }

  // Comments and continuations count as blanks. The end of a line does not.
  void skip_blanks() {
    while (!done() && !sees("\n")) {
      if (sees("/*")) {
        at_ += 2;
        skip_past("*/");
      } else if (sees("//")) {
        skip_until('\n');
      } else if (std::isspace(static_cast<unsigned char>(text_[at_])) != 0) {
        ++at_;
      } else if (!skip_continuation()) {
        return;
      }
    }
  }

  std::string_view token() {
    const std::size_t begin = at_;
    if (done() || sees("\n")) {
      return {};
    }
    const char first = text_[at_++];
    if (first == '"' || first == '\'') {
      skip_literal(first);
    } else if (is_word_character(first)) {
      skip_word(begin);
    }
    return text_.substr(begin, at_ - begin);
  }

  std::string_view word_or_header() {
    skip_blanks();
    if (!sees("<")) {
      return token();
    }
    const std::size_t begin = at_;
    skip_until('>');
    at_ += sees(">") ? 1 : 0;
    return text_.substr(begin, at_ - begin);
  }

  void skip_line() {
    do {
      skip_blanks();
    } while (!token().empty());
  }

  std::string rest_of_line() {
    std::string rest;
    while (true) {
      const std::size_t before = at_;
      skip_blanks();
      const bool spaced = at_ != before;
      const std::string_view next = token();
      if (next.empty()) {
        return rest;
      }
      rest.append(spaced ? " " : "").append(next);
    }
  }

  void skip_newline() { at_ += done() ? 0 : 1; }

 private:
  bool skip_continuation() {
    const std::size_t length = sees("\\\n") ? 2 : sees("\\\r\n") ? 3 : 0;
    at_ += length;
    return length > 0;
  }

  void skip_past(std::string_view closer) {
    const std::size_t found = text_.find(closer, at_);
    at_ = found == std::string_view::npos ? text_.size() : found + closer.size();
  }

  // Stops at the end of the line too.
  void skip_until(char closer) {
    while (!done() && text_[at_] != closer && text_[at_] != '\n') {
      at_ += skip_continuation() ? 0 : 1;
    }
  }

  // An apostrophe in `#error` or under `#if 0` is never closed, so the line's end closes it.
  void skip_literal(char quote) {
    while (!done() && text_[at_] != '\n') {
      if (skip_continuation()) {
        continue;
      }
      const char c = text_[at_++];
      if (c == quote) {
        return;
      }
      at_ += c == '\\' && !done() ? 1 : 0;
    }
  }

  void skip_word(std::size_t begin) {
    const bool is_number = std::isdigit(static_cast<unsigned char>(text_[begin])) != 0;
    while (!done() && (is_word_character(text_[at_]) || (is_number && sees("'")))) {
      ++at_;
    }
    if (text_.substr(begin).starts_with("R\"")) {
      const std::size_t delimiter = ++at_;
      skip_until('(');
      skip_past(")" + std::string(text_.substr(delimiter, at_ - delimiter)) + "\"");
    }
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<Directive> find_directives(std::string_view text) {
  std::vector<Directive> directives;
  std::size_t counted = 0;
  int line = 1;
  const auto line_at = [&](std::size_t position) {
    line += static_cast<int>(std::count(text.begin() + counted, text.begin() + position, '\n'));
    counted = position;
    return line;
  };
  for (Scanner scanner(text); !scanner.done(); scanner.skip_newline()) {
    scanner.skip_blanks();
    if (!scanner.sees("#")) {
      scanner.skip_line();
      continue;
    }
    Directive& directive = directives.emplace_back();
    directive.begin = scanner.position();
    scanner.token();
    directive.name = scanner.word_or_header();
    directive.word = scanner.word_or_header();
    directive.operand = directive.word + scanner.rest_of_line();
    directive.end = scanner.position();
    directive.first_line = line_at(directive.begin);
    directive.last_line = line_at(directive.end);
  }
  return directives;
}

bool is_guarded(const std::vector<Directive>& directives) {
  const auto is_once = [](const Directive& d) { return d.name == "pragma" && d.word == "once"; };
  if (std::ranges::any_of(directives, is_once)) {
    return true;
  }
  if (directives.size() < 3 || directives[0].name != "ifndef" || directives[1].name != "define" ||
      directives[0].word != directives[1].word) {
    return false;
  }
  // A default, such as `#ifndef N`, `#define N 4`, `#endif`, opens in the same way but ends early.
  int depth = 0;
  for (const Directive& directive : directives) {
    depth += directive.name.starts_with("if") ? 1 : 0;
    depth -= directive.name == "endif" ? 1 : 0;
    if (depth == 0) {
      return &directive == &directives.back() && directives.size() > 3;
    }
  }
  return false;
}

}  // namespace numoracle::compile
