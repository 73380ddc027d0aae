// Takes C++ text apart where there is no tree, as in host code that clang could not parse.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace numoracle::mutators {

struct TextList {
  std::vector<std::string> items;
  std::size_t end = 0;  // This is the offset after the closing bracket.
};

// Gives what lies between the commas of the list whose bracket, one of ( { <, is at `open`.
TextList list_at(std::string_view text, std::size_t open);

bool is_word_letter(char letter);

}  // namespace numoracle::mutators
