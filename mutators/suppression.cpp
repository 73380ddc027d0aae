#include "mutators/suppression.hpp"

#include <algorithm>

#include "mutators/operators/operator.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::mutators {
namespace {

constexpr std::string_view marker = "numoracle:";

std::string_view take_word(std::string_view& text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n"));
  text.remove_prefix(word.size());
  return word;
}

int covered_line(const SourceFile& file, const Token& comment) {
  const int own = file.position(comment.begin).line;
  const std::span<const Token> before = file.tokens_in(0, comment.begin);
  if (!before.empty() && file.position(before.back().begin).line == own) {
    return own;
  }
  for (const Token& token : file.tokens_in(comment.end, file.text.size())) {
    if (!token.in_directive) {
      return file.position(token.begin).line;
    }
  }
  return own;
}

Suppression parse(const SourceFile& file, const Token& comment, std::string_view text) {
  const std::string place = Span{&file, comment.begin, comment.end}.place();
  const std::string_view verb = take_word(text);
  const std::string_view names = take_word(text);
  if (verb != "skip" || names.empty()) {
    throw InputError("{}: expected `numoracle: skip OPERATOR reason`", place);
  }
  Suppression suppression{file.name, covered_line(file, comment), split(names, ','),
                          std::string(trim(text))};
  std::erase(suppression.operators, "");
  std::vector<std::string> known = operator_names(edit::Role::mutant);
  const std::vector<std::string> variants = operator_names(edit::Role::variant);
  known.insert(known.end(), variants.begin(), variants.end());
  known.emplace_back("all");
  for (const std::string& name : suppression.operators) {
    if (std::ranges::find(known, name) == known.end()) {
      throw InputError("{}: unknown operator '{}'{}", place, name, suggestion(name, known));
    }
  }
  if (suppression.reason.empty()) {
    suppression.reason = "no reason given";
  }
  return suppression;
}

}  // namespace

std::vector<Suppression> find_suppressions(const std::deque<SourceFile>& files) {
  std::vector<Suppression> suppressions;
  for (const SourceFile& file : files) {
    for (const Token& comment : file.comments) {
      std::string_view text = comment.text.substr(2);
      if (comment.text.starts_with("/*") && text.ends_with("*/")) {
        text.remove_suffix(2);
      }
      text = trim(text);
      if (text.starts_with(marker) && !comment.skipped) {
        suppressions.push_back(parse(file, comment, text.substr(marker.size())));
      }
    }
  }
  return suppressions;
}

std::optional<std::string> reason_to_skip(const std::vector<Suppression>& suppressions,
                                          const edit::Edit& edit) {
  const auto names_it = [&](const std::string& name) {
    return name == edit.operator_name || name == edit.family ||
           (name == "all" && edit.role == edit::Role::mutant);
  };
  for (const Suppression& suppression : suppressions) {
    if (suppression.file == edit.file && suppression.line == edit.begin.line &&
        std::ranges::any_of(suppression.operators, names_it)) {
      return suppression.reason;
    }
  }
  return std::nullopt;
}

}  // namespace numoracle::mutators
