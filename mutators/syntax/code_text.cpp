#include "mutators/syntax/code_text.hpp"

#include <cctype>

#include "support/text.hpp"

namespace numoracle::mutators {

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// A `<` opens a list only if it touches a name, as formatted code has it in `cast<int>`.
TextList list_at(std::string_view text, std::size_t open) {
  TextList list{.end = text.size()};
  std::string brackets(1, text[open]);
  std::size_t start = open + 1;
  for (std::size_t at = start; at < text.size() && !brackets.empty(); ++at) {
    const char letter = text[at];
    if (letter == '(' || letter == '{' || letter == '[' ||
        (letter == '<' && is_word_letter(text[at - 1]) && !text.substr(at).starts_with("<<"))) {
      brackets += letter;
    } else if (letter == ')' || letter == '}' || letter == ']') {
      const std::size_t opening = brackets.find_last_not_of('<');
      brackets.resize(opening == brackets.npos ? 0 : opening);
    } else if (letter == '>' && text[at - 1] != '-' && brackets.back() == '<') {
      brackets.pop_back();
    }
    if (brackets.empty() || (letter == ',' && brackets.size() == 1)) {
      list.items.emplace_back(trim(text.substr(start, at - start)));
      list.end = start = at + 1;
    }
  }
  std::erase(list.items, "");
  return list;
}

}  // namespace numoracle::mutators
