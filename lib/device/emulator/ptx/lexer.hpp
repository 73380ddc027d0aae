// PTX text as tokens, and the constants that they spell.
#pragma once

#include <cstdint>
#include <string_view>

namespace numoracle::device::ptx {

struct Token {
  // A word keeps its dots ("ld.global.f32", "%tid.x"); a directive ends at the next dot.
  enum class Kind { word, directive, number, string, symbol, end };

  Kind kind = Kind::end;
  std::string_view text;
};

struct Constant {
  std::uint64_t bits = 0;
  int real_bytes = 0;  // 4 or 8 if `bits` hold a float or a double; 0 for an integer.
};

class Lexer {
 public:
  explicit Lexer(std::string_view text);

  const Token& peek() const { return token_; }
  Token next();
  bool accept(std::string_view text);
  void expect(std::string_view text);
  std::string_view word();

  // Reads a constant expression.
  Constant constant();
  std::uint64_t integer() { return constant().bits; }

  // Discards the current token and all text up to and including the next `last`.
  void skip_past(char last);

  // Throws Unsupported, with the line of the current token.
  [[noreturn]] void fail(std::string_view expected) const;

 private:
  void advance();
  void skip_blanks();
  Constant expression(int least_precedence, int depth);
  Constant primary(int depth);
  Constant number();

  std::string_view text_;
  std::size_t at_ = 0;
  Token token_;
};

}  // namespace numoracle::device::ptx
