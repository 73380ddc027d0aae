// Writes uses of the project's macros out in place, and takes edits of that text back to the files.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mutators/syntax/source.hpp"

namespace numoracle::mutators {

// Every line keeps its number, since a use gives way to one line and the line breaks that it had.
class UnfoldedFile {
 public:
  explicit UnfoldedFile(std::string text) : original_(text), text_(std::move(text)) {}

  const std::string& text() const { return text_; }

  // Writes out one level of each use. They are in `file`, a reading of text(), in order and apart.
  // Gives false if none of them could be written out.
  bool unfold(const SourceFile& file, const std::vector<const Expansion*>& uses);

  // Gives the edit of the original file that has the same effect, or nothing if the edit of text()
  // needs no text of a macro's body.
  std::optional<edit::Edit> folded(edit::Edit edit) const;

 private:
  // One use in the original file, and what stands for it in text().
  struct Piece {
    std::string macro;
    std::size_t original_begin = 0;
    std::size_t original_end = 0;
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  void replace(const Expansion& use, const std::string& text, const std::vector<bool>& of_body);
  const Piece* piece_around(std::size_t offset) const;
  std::size_t original_offset(std::size_t offset) const;

  std::string original_;
  std::string text_;
  std::vector<bool> of_body_ = std::vector<bool>(text_.size());  // It has a flag for each byte.
  std::vector<Piece> pieces_;                                    // They are in order.
};

}  // namespace numoracle::mutators
