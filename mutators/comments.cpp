#include "mutators/comments.hpp"

namespace numoracle::mutators {
namespace {

int covered_line(const SourceFile& file, const auto& comment) {
  const int own = file.position(comment.begin).line;
  const auto before = file.tokens_in(0, comment.begin);
  if (!before.empty() && file.position(before.back().begin).line == own) {
    return own;
  }
  for (const auto& token : file.tokens_in(comment.end, file.text.size())) {
    if (!token.in_directive) {
      return file.position(token.begin).line;
    }
  }
  return own;
}

}  // namespace

std::vector<edit::SourceComment> find_comments(const std::deque<SourceFile>& files) {
  std::vector<edit::SourceComment> found;
  for (const SourceFile& file : files) {
    for (const auto& comment : file.comments) {
      std::string_view text = comment.text.substr(2);
      if (comment.text.starts_with("/*") && text.ends_with("*/")) {
        text.remove_suffix(2);
      }
      if (!comment.skipped && text.find("numoracle") != text.npos) {
        found.push_back({file.name, file.position(comment.begin), covered_line(file, comment),
                         std::string(text)});
      }
    }
  }
  return found;
}

}  // namespace numoracle::mutators
