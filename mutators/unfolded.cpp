#include "mutators/unfolded.hpp"

#include <algorithm>
#include <ranges>

#include "mutators/syntax/expand.hpp"

namespace numoracle::mutators {
namespace {

std::size_t offset_of(const std::string& text, edit::Position position) {
  std::size_t start = 0;
  for (int line = 1; line < position.line; ++line) {
    start = text.find('\n', start) + 1;
  }
  return start + position.column - 1;
}

}  // namespace

bool UnfoldedFile::unfold(const SourceFile& file, const std::vector<const Expansion*>& uses) {
  bool changed = false;
  for (const Expansion* use : std::views::reverse(uses)) {
    const std::optional<ExpandedText> expanded = expand_once(file, *use);
    if (!expanded) {
      continue;
    }
    std::string text = expanded->text;
    std::vector<bool> of_body;
    for (const std::optional<std::size_t>& origin : expanded->origins) {
      of_body.push_back(!origin || of_body_[*origin]);
    }
    text.append(std::count(&text_[use->begin], &text_[use->end], '\n'), '\n');
    of_body.resize(text.size());
    replace(*use, text, of_body);
    changed = true;
  }
  return changed;
}

void UnfoldedFile::replace(const Expansion& use, const std::string& text,
                           const std::vector<bool>& of_body) {
  const auto holds_use = [&](const Piece& piece) {
    return piece.begin <= use.begin && use.end <= piece.end;
  };
  if (std::ranges::none_of(pieces_, holds_use)) {
    const Piece piece{use.name, original_offset(use.begin), original_offset(use.end), use.begin,
                      use.end};
    std::erase_if(pieces_, [&](const Piece& inner) {
      return use.begin <= inner.begin && inner.end <= use.end;
    });
    pieces_.insert(std::ranges::upper_bound(pieces_, use.begin, {}, &Piece::begin), piece);
  }
  const std::size_t growth = text.size() - (use.end - use.begin);  // It may wrap around.
  for (Piece& piece : pieces_) {
    piece.begin += piece.begin >= use.end ? growth : 0;
    piece.end += piece.end >= use.end ? growth : 0;
  }
  text_.replace(use.begin, use.end - use.begin, text);
  const auto at = [&](std::size_t offset) {
    return of_body_.begin() + static_cast<std::ptrdiff_t>(offset);
  };
  of_body_.erase(at(use.begin), at(use.end));
  of_body_.insert(at(use.begin), of_body.begin(), of_body.end());
}

const UnfoldedFile::Piece* UnfoldedFile::piece_around(std::size_t offset) const {
  const auto piece = std::ranges::find_if(
      pieces_, [&](const Piece& one) { return one.begin < offset && offset < one.end; });
  return piece == pieces_.end() ? nullptr : &*piece;
}

// The offset must not be inside a piece.
std::size_t UnfoldedFile::original_offset(std::size_t offset) const {
  std::size_t original = offset;
  for (const Piece& piece : pieces_) {
    if (piece.end <= offset) {
      original = piece.original_end + (offset - piece.end);
    }
  }
  return original;
}

std::optional<edit::Edit> UnfoldedFile::folded(edit::Edit edit) const {
  const auto begin_of = [&](std::size_t offset) {
    const Piece* piece = piece_around(offset);
    return piece != nullptr ? piece->begin : offset;
  };
  const auto end_of = [&](std::size_t offset) {
    const Piece* piece = piece_around(offset);
    return piece != nullptr ? piece->end : offset;
  };
  const Piece* entered = nullptr;
  std::size_t begin = text_.size();
  std::size_t end = 0;
  for (const edit::Replacement& part : edit.replacements) {
    if (part.file != edit.file) {
      return std::nullopt;
    }
    for (const std::size_t offset : {part.end, part.begin}) {
      // An edit of the whole use, or beside it, needs no text of the body.
      const Piece* piece = piece_around(offset);
      if (piece != nullptr && text_.find_first_not_of(" \n", piece->begin) < offset &&
          text_.find_first_not_of(" \n", offset) < piece->end) {
        entered = piece;
      }
    }
    begin = std::min(begin, begin_of(part.begin));
    end = std::max(end, end_of(part.end));
  }
  const std::size_t site_begin = offset_of(text_, edit.begin);
  const std::size_t site_end = offset_of(text_, edit.end);
  const auto is_of_body = [&](std::size_t offset) { return of_body_[offset]; };
  if (entered == nullptr ||
      std::ranges::none_of(std::views::iota(site_begin, site_end), is_of_body)) {
    return std::nullopt;
  }
  const std::string edited = edit::apply({{edit.file, text_}}, edit).at(edit.file);
  const std::size_t length = edited.size() - begin - (text_.size() - end);
  edit.replacements = {
      {edit.file, original_offset(begin), original_offset(end), edited.substr(begin, length)}};
  const SourceFile original{.text = original_};
  edit.begin = original.position(original_offset(begin_of(site_begin)));
  edit.end = original.position(original_offset(end_of(site_end)));
  edit.description += ", in the macro " + entered->macro;
  return edit;
}

}  // namespace numoracle::mutators
