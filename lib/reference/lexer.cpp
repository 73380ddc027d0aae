#include "reference/lexer.hpp"

#include <algorithm>
#include <array>

namespace numoracle::reference {
namespace {

// Longer symbols come before their prefixes.
constexpr auto symbols =
    std::to_array<std::string_view>({"...", "<<=", ">>=", "<<", ">>", "&=", "|=", "^=", "^",  "**",
                                     "//",  "<=",  ">=",  "==", "!=", "+=", "-=", "*=", "/=", "+",
                                     "-",   "*",   "/",   "%",  "@",  "&",  "|",  "~",  "<",  ">",
                                     "=",   "(",   ")",   "[",  "]",  ",",  ":"});

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

class Lexer {
 public:
  explicit Lexer(const ReferenceText& source) : source_(source), text_(source.text) {}

  std::vector<Token> run() {
    while (position_ < text_.size()) {
      read_line();
    }
    for (; indents_.size() > 1; indents_.pop_back()) {
      emit(Token::Kind::dedent, 0);
    }
    emit(Token::Kind::end, 0);
    return std::move(tokens_);
  }

 private:
  char peek(std::size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\n';
  }

  // Only comments may hold more than ASCII, so before a token a byte is a column.
  ir::Location here() const { return {line_, static_cast<int>(position_ - line_start_) + 1}; }

  void emit(Token::Kind kind, std::size_t length) {
    if (length > limits::token_bytes) {
      source_.fail(here(), "this is longer than the limit of {} characters", limits::token_bytes);
    }
    tokens_.push_back({kind, text_.substr(position_, length), here()});
    position_ += length;
  }

  void skip_blanks() {
    while (peek() == ' ' || peek() == '\t' || peek() == '\f') {
      ++position_;
    }
  }

  bool at_line_end() const { return peek() == '\n' || peek() == '#'; }

  void next_line() {
    const std::size_t end = text_.find('\n', position_);
    if (end == std::string_view::npos) {
      position_ = text_.size();
      return;
    }
    position_ = line_start_ = end + 1;
    ++line_;
  }

  // Reads one statement, which goes on over several lines inside brackets or after a backslash.
  void read_line() {
    skip_blanks();
    if (at_line_end()) {
      next_line();
      return;
    }
    indent_to(text_.substr(line_start_, position_ - line_start_));
    for (; !at_line_end() || !brackets_.empty(); skip_blanks()) {
      if (position_ == text_.size()) {
        source_.fail(brackets_.back().where, "this '{}' is never closed", brackets_.back().text);
      } else if (at_line_end() || (peek() == '\\' && peek(1) == '\n')) {
        next_line();
      } else {
        read_token();
      }
    }
    emit(Token::Kind::newline, 0);
    next_line();
  }

  // The first statement sets the margin, so a reference may be indented as a whole.
  void indent_to(std::string_view indent) {
    if (indents_.empty()) {
      indents_.push_back(indent);
    } else if (indent != indents_.back() && indent.starts_with(indents_.back())) {
      indents_.push_back(indent);
      emit(Token::Kind::indent, 0);
    }
    for (; indents_.size() > 1 && indent != indents_.back(); indents_.pop_back()) {
      emit(Token::Kind::dedent, 0);
    }
    if (indent != indents_.back()) {
      source_.fail(here(), "this indentation matches no enclosing block (tabs and spaces differ)");
    }
  }

  void read_token() {
    const char first = peek();
    if (is_letter(first)) {
      emit(Token::Kind::name, name_length());
    } else if (is_digit(first) || (first == '.' && is_digit(peek(1)))) {
      emit(Token::Kind::number, number_length());
    } else if (first == '"' || first == '\'') {
      read_string();
    } else {
      read_symbol();
    }
  }

  std::size_t name_length() const {
    std::size_t length = 0;
    while (is_letter(peek(length)) || is_digit(peek(length))) {
      ++length;
    }
    return length;
  }

  // Takes in any letters too, so that the parser can refuse "1.0f" as a whole.
  std::size_t number_length() const {
    if (peek() == '0' && (peek(1) == 'x' || peek(1) == 'X')) {
      return name_length();  // Here E is a digit, and no exponent follows it.
    }
    for (std::size_t length = 1;; ++length) {
      const char c = peek(length);
      const char before = peek(length - 1);
      const bool exponent_sign = (c == '+' || c == '-') && (before == 'e' || before == 'E');
      if (!is_letter(c) && !is_digit(c) && c != '.' && !exponent_sign) {
        return length;
      }
    }
  }

  void read_string() {
    const ir::Location start = here();
    const char quote = peek();
    ++position_;
    emit(Token::Kind::string, name_length());
    tokens_.back().where = start;
    if (peek() != quote) {
      source_.fail(start, "a string holds one word, such as \"nearest\"; infinity is plain inf");
    }
    ++position_;
  }

  void read_symbol() {
    const std::string_view rest = text_.substr(position_);
    const auto symbol = std::find_if(symbols.begin(), symbols.end(),
                                     [&](std::string_view text) { return rest.starts_with(text); });
    if (symbol == symbols.end()) {
      refuse_character();
    }
    emit(Token::Kind::symbol, symbol->size());
    if (*symbol == "(" || *symbol == "[") {
      brackets_.push_back(tokens_.back());
    } else if ((*symbol == ")" || *symbol == "]") && !brackets_.empty()) {
      brackets_.pop_back();
    }
  }

  [[noreturn]] void refuse_character() const {
    const char c = peek();
    if (c == '.') {
      source_.fail(here(),
                   "unexpected '.'; there are only plain functions, as in sum(x) or transpose(x)");
    }
    if (c > ' ' && c <= '~') {
      source_.fail(here(), "unexpected '{}'", c);
    }
    source_.fail(here(), "unexpected byte 0x{:02X}; outside comments a reference is plain ASCII",
                 static_cast<unsigned char>(c));
  }

  const ReferenceText& source_;
  std::string_view text_;
  std::size_t position_ = 0;
  std::size_t line_start_ = 0;
  int line_ = 1;
  std::vector<std::string_view> indents_;
  std::vector<Token> brackets_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(const ReferenceText& source) {
  return Lexer(source).run();
}

}  // namespace numoracle::reference
