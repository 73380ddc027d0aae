#include "ptx/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>

namespace numoracle::ptx {
namespace {

constexpr int max_nesting = 64;

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_word_part(char c) {
  const char lower = static_cast<char>(c | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_digit(c) || c == '_' || c == '$' || c == '%';
}

// Gives the length of the comment that starts the text, or 0. A line's comment leaves its newline.
std::size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) {
    return std::min(text.find('\n'), text.size());
  }
  return text.starts_with("/*") ? std::min(text.find("*/", 2), text.size() - 2) + 2 : 0;
}

// Binary operators rank as in C, and every other token has the precedence 0.
int precedence(const Lexeme& token) {
  if (token.kind != Lexeme::Kind::symbol) {
    return 0;
  }
  constexpr std::string_view operators = "|^&<>+-*/";
  constexpr std::string_view levels = "123445566";
  const std::size_t index = operators.find(token.text[0]);
  const bool is_bracket = token.text == "<" || token.text == ">";
  return index == std::string_view::npos || is_bracket ? 0 : levels[index] - '0';
}

std::uint64_t combine(char operation, std::uint64_t a, std::uint64_t b) {
  switch (operation) {
    case '|':
      return a | b;
    case '^':
      return a ^ b;
    case '&':
      return a & b;
    case '<':
      return a << (b & 63);
    case '>':
      return a >> (b & 63);
    case '+':
      return a + b;
    case '-':
      return a - b;
    case '*':
      return a * b;
    default:
      return b == 0 ? 0 : a / b;
  }
}

}  // namespace

Lexer::Lexer(std::string_view text) : text_(text) {
  advance();
}

Lexeme Lexer::next() {
  if (token_.kind == Lexeme::Kind::end) {
    fail("more text");
  }
  const Lexeme token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view text) {
  if (token_.text != text) {
    return false;
  }
  advance();
  return true;
}

void Lexer::expect(std::string_view text) {
  if (!accept(text)) {
    fail(fmt::format("'{}'", text));
  }
}

std::string_view Lexer::word() {
  if (token_.kind != Lexeme::Kind::word) {
    fail("a name");
  }
  return next().text;
}

std::string_view Lexer::opcode() {
  std::string_view whole = word();
  while (token_.kind == Lexeme::Kind::directive) {
    const std::string_view last = next().text;
    whole = {whole.data(), last.data() + last.size()};
  }
  return whole;
}

void Lexer::skip_past(char last) {
  const std::size_t found = text_.find(last, token_.text.data() - text_.data());
  at_ = found == std::string_view::npos ? text_.size() : found + 1;
  advance();
}

void Lexer::fail(std::string_view expected) const {
  const auto line = 1 + std::count(text_.data(), token_.text.data(), '\n');
  throw SyntaxError(fmt::format("cannot read line {} of the PTX: expected {}, not '{}'", line,
                                expected, token_.text.substr(0, 40)));
}

void Lexer::skip_blanks() {
  while (at_ < text_.size()) {
    const char c = text_[at_];
    if (c >= 0 && c <= ' ') {
      ++at_;
    } else if (const std::size_t comment = c == '/' ? comment_length(text_.substr(at_)) : 0) {
      at_ += comment;
    } else {
      return;
    }
  }
}

void Lexer::advance() {
  using Kind = Lexeme::Kind;
  skip_blanks();
  const std::size_t start = at_;
  if (start == text_.size()) {
    token_ = {Kind::end, text_.substr(start)};
    return;
  }
  const auto current = [&] { return at_ < text_.size() ? text_[at_] : '\0'; };
  const char first = text_[at_++];
  Kind kind = Kind::symbol;
  if (first == '"') {
    kind = Kind::string;
    while (at_ < text_.size() && current() != '"') {
      at_ += current() == '\\' ? 2 : 1;
    }
    at_ = std::min(at_ + 1, text_.size());
  } else if (first == '.' || is_word_part(first)) {
    kind = first == '.' ? Kind::directive : (is_digit(first) ? Kind::number : Kind::word);
    while (true) {
      const char c = current();
      if (is_word_part(c) || (c == '.' && kind != Kind::directive)) {
        ++at_;
      } else if (c == ':' && text_.substr(at_, 2) == "::") {
        at_ += 2;
      } else {
        break;
      }
    }
  } else if ((first == '<' || first == '>') && current() == first) {
    ++at_;
  }
  token_ = {kind, text_.substr(start, at_ - start)};
}

Constant Lexer::constant() {
  return expression(1, 0);
}

Constant Lexer::expression(int least_precedence, int depth) {
  Constant left = primary(depth);
  while (precedence(token_) >= least_precedence) {
    const Lexeme operation = next();
    const Constant right = expression(precedence(operation) + 1, depth + 1);
    if (left.real_bytes != 0 || right.real_bytes != 0) {
      fail("an expression of integers");
    }
    left.bits = combine(operation.text[0], left.bits, right.bits);
  }
  return left;
}

Constant Lexer::primary(int depth) {
  if (depth > max_nesting) {
    fail("a simpler expression");
  }
  if (token_.kind == Lexeme::Kind::number) {
    return number();
  }
  if (accept("(")) {
    const Constant inner = expression(1, depth + 1);
    expect(")");
    return inner;
  }
  if (accept("-")) {
    const auto [bits, real_bytes] = primary(depth + 1);
    return {real_bytes == 0 ? 0 - bits : bits ^ (1ULL << (8 * real_bytes - 1)), real_bytes};
  }
  if (accept("~")) {
    return {~primary(depth + 1).bits};
  }
  if (accept("+")) {
    return primary(depth + 1);
  }
  if (accept("WARP_SZ")) {
    return {32};
  }
  fail("a number");
}

Constant Lexer::number() {
  std::string_view digits = token_.text;
  const char prefix =
      digits.size() > 2 && digits[0] == '0' ? static_cast<char>(digits[1] | 0x20) : ' ';
  Constant result;
  int base = digits[0] == '0' ? 8 : 10;
  if (prefix == 'x' || prefix == 'f' || prefix == 'd' || prefix == 'b') {
    base = prefix == 'b' ? 2 : 16;
    result.real_bytes = prefix == 'f' ? 4 : (prefix == 'd' ? 8 : 0);
    digits.remove_prefix(2);
  } else if (digits.find_first_of(".eE") != std::string_view::npos) {
    // The sign of an exponent lies beyond the token.
    double value = 0;
    at_ = std::from_chars(digits.data(), text_.data() + text_.size(), value).ptr - text_.data();
    advance();
    return {std::bit_cast<std::uint64_t>(value), 8};
  }
  if (digits.ends_with('U')) {
    digits.remove_suffix(1);
  }
  const char* end = digits.data() + digits.size();
  const auto parsed = std::from_chars(digits.data(), end, result.bits, base);
  if (parsed.ec != std::errc{} || parsed.ptr != end) {
    fail("a number");
  }
  advance();
  return result;
}

// Between two tokens there are only blanks and comments.
std::string without_comments(std::string_view text) {
  std::string result;
  const char* copied = text.data();
  for (Lexer lexer(text);; lexer.next()) {
    const std::string_view token = lexer.peek().text;
    for (std::string_view gap(copied, token.data()); !gap.empty();) {
      const std::size_t start = std::min(gap.find('/'), gap.size());
      result += gap.substr(0, start);
      gap.remove_prefix(start);
      gap.remove_prefix(comment_length(gap));
    }
    result += token;
    copied = token.data() + token.size();
    if (lexer.peek().kind == Lexeme::Kind::end) {
      return result;
    }
  }
}

}  // namespace numoracle::ptx
