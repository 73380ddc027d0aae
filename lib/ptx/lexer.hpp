// Cuts PTX text into tokens, and reads the constants that they spell. Every reader of PTX uses it.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace numoracle::ptx {

// This is thrown on text that a reader cannot follow. The message has the line.
class SyntaxError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Lexeme {
  // A word keeps its dots ("ld.global.f32", "%tid.x"); a directive ends at the next dot.
  enum class Kind { word, directive, number, string, symbol, end };

  Kind kind = Kind::end;
  std::string_view text;
};

struct Constant {
  std::uint64_t bits = 0;
  int real_bytes = 0;  // This is 4 or 8 if `bits` hold a float or a double, and 0 for an integer.
};

class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Lexeme& peek() const { return token_; }
  Lexeme next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view word();
  // Reads a word and the directives that follow it, since inline assembly may space out modifiers.
  std::string_view opcode();

  // Reads a constant expression.
  Constant constant();
  std::uint64_t integer() { return constant().bits; }

  // Discards the current token and all text up to and including the next `last`.
  void skip_past(char last);

  // Throws SyntaxError, with the line of the current token.
  [[noreturn]] void fail(std::string_view expected) const;

 private:
  void advance();
  void skip_blanks();
  Constant expression(int least_precedence, int depth);
  Constant primary(int depth);
  Constant number();

  std::string_view text_;
  std::size_t at_ = 0;
  Lexeme token_;
};

// Gives the text with only its comments taken out.
std::string without_comments(std::string_view text);

}  // namespace numoracle::ptx
