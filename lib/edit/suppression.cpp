#include "edit/suppression.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "support/text.hpp"

namespace numoracle::edit {
namespace {

constexpr std::string_view marker = "numoracle:";

// Punctuation ends a word too, as in `skip bounds: the host pads every row`.
std::string_view take_word(std::string_view& text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n:;.(#"));
  text.remove_prefix(std::min(text.find_first_not_of(":;.", word.size()), text.size()));
  return word;
}

Suppression parse(const SourceComment& comment, const std::vector<std::string>& known) {
  const std::string place =
      fmt::format("{}:{}:{}", comment.file, comment.begin.line, comment.begin.column);
  std::string_view text = trim(comment.text).substr(marker.size());
  const std::string_view verb = take_word(text);
  const std::string_view names = take_word(text);
  if (verb != "skip" || names.empty()) {
    throw InputError("{}: expected `numoracle: skip OPERATOR reason`", place);
  }
  Suppression suppression{comment.file, comment.covered_line, split(names, ','),
                          std::string(trim(text))};
  std::erase(suppression.operators, "");
  for (const std::string& name : suppression.operators) {
    if (std::ranges::count(known, name) == 0) {
      throw InputError("{}: unknown operator '{}'{}", place, name, suggestion(name, known));
    }
  }
  if (suppression.reason.empty()) {
    suppression.reason = "no reason given";
  }
  return suppression;
}

}  // namespace

std::vector<Suppression> read_suppressions(const std::vector<SourceComment>& comments,
                                           const OperatorNames& known) {
  std::vector<std::string> names = known.of_mutants;
  names.insert(names.end(), known.of_variants.begin(), known.of_variants.end());
  names.emplace_back("all");
  std::vector<Suppression> suppressions;
  for (const SourceComment& comment : comments) {
    if (trim(comment.text).starts_with(marker)) {
      suppressions.push_back(parse(comment, names));
    }
  }
  return suppressions;
}

std::optional<std::string> reason_to_skip(const std::vector<Suppression>& suppressions,
                                          const Edit& edit) {
  const auto names_it = [&](const std::string& name) {
    return is_made_by(edit, name) || (name == "all" && edit.role == Role::mutant);
  };
  for (const Suppression& suppression : suppressions) {
    if (suppression.file == edit.file && suppression.line == edit.begin.line &&
        std::ranges::any_of(suppression.operators, names_it)) {
      return suppression.reason;
    }
  }
  return std::nullopt;
}

}  // namespace numoracle::edit
