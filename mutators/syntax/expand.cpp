#include "mutators/syntax/expand.hpp"

#include <algorithm>
#include <cctype>
#include <map>

namespace numoracle::mutators {
namespace {

using TokenSpan = std::span<const SourceToken>;
using MacroArguments = std::map<std::string_view, TokenSpan>;

// A token that follows a line splice starts with it.
std::string_view spelling(const SourceToken& token) {
  return token.text.substr(token.text.starts_with('\\') ? token.text.find('\n') + 1 : 0);
}

// `parameters` and `given` lie between their parentheses.
MacroArguments bind_arguments(TokenSpan parameters, TokenSpan given) {
  MacroArguments arguments;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string_view name = spelling(parameters[i]);
    if (name == ",") {
      continue;
    }
    if (name == "..." || (i + 1 < parameters.size() && spelling(parameters[i + 1]) == "...")) {
      arguments[name == "..." ? "__VA_ARGS__" : name] = given;
      break;
    }
    std::size_t length = 0;
    for (int depth = 0; length < given.size() && (depth > 0 || spelling(given[length]) != ",");
         ++length) {
      depth += spelling(given[length]) == "(" ? 1 : spelling(given[length]) == ")" ? -1 : 0;
    }
    arguments[name] = given.first(length);
    given = given.subspan(std::min(length + 1, given.size()));
  }
  return arguments;
}

bool would_merge(char left, char right) {
  const auto is_letter = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  };
  constexpr std::string_view operators = "+-*/%<>=!&|^:.";
  return (is_letter(left) && is_letter(right)) ||
         (operators.find(left) != operators.npos && operators.find(right) != operators.npos);
}

class ExpansionWriter {
 public:
  enum class Gap { none, space, pasted };

  void write(std::string_view word, Gap gap, std::optional<std::size_t> origin) {
    if (gap != Gap::pasted && out_.text.back() != ' ' &&
        (gap == Gap::space || would_merge(out_.text.back(), word.front()))) {
      out_.text += ' ';
    }
    out_.origins.resize(out_.text.size(), origin);
    out_.text += word;
    out_.origins.resize(out_.text.size(), origin);
  }

  void write_argument(TokenSpan tokens, Gap gap) {
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      write(spelling(tokens[i]), i == 0 ? gap : gap_before(tokens, i), tokens[i].begin);
    }
  }

  static Gap gap_before(TokenSpan tokens, std::size_t i) {
    return i > 0 && tokens[i - 1].end == tokens[i].begin ? Gap::none : Gap::space;
  }

  ExpandedText finish() {
    write(" ", Gap::pasted, std::nullopt);
    return std::move(out_);
  }

 private:
  ExpandedText out_{" ", {std::nullopt}};
};

ExpandedText substitute_arguments(const SourceFile& file, TokenSpan body,
                                  const MacroArguments& arguments) {
  using Gap = ExpansionWriter::Gap;
  const auto argument_at = [&](std::size_t i) {
    const auto found = i < body.size() ? arguments.find(spelling(body[i])) : arguments.end();
    return found == arguments.end() ? nullptr : &found->second;
  };
  const auto is = [&](std::size_t i, std::string_view word) {
    return i < body.size() && spelling(body[i]) == word;
  };
  ExpansionWriter writer;
  for (std::size_t i = 0; i < body.size(); ++i) {
    const Gap gap = is(i - 1, "##") ? Gap::pasted : ExpansionWriter::gap_before(body, i);
    const bool loses_comma = is(i, ",") && is(i + 1, "##") && argument_at(i + 2) != nullptr &&
                             argument_at(i + 2)->empty();
    if (is(i, "#") && argument_at(i + 1) != nullptr) {
      const TokenSpan tokens = *argument_at(++i);
      const Span text =
          tokens.empty() ? Span() : Span{&file, tokens.front().begin, tokens.back().end};
      writer.write(json::Value(text.text()).dump(), gap, std::nullopt);
    } else if (const TokenSpan* argument = argument_at(i)) {
      writer.write_argument(*argument, gap);
    } else if (!is(i, "##") && !loses_comma) {
      writer.write(spelling(body[i]), gap, std::nullopt);
    }
  }
  return writer.finish();
}

}  // namespace

std::optional<ExpandedText> expand_once(const SourceFile& file, const Expansion& use) {
  const TokenSpan written = file.tokens_in(use.begin, use.end);
  const TokenSpan definition = use.definition.tokens();
  const auto is = [](std::string_view word) {
    return [word](const SourceToken& token) { return spelling(token) == word; };
  };
  if (definition.empty() || written.empty() ||
      std::ranges::any_of(written, &SourceToken::in_directive) ||
      std::ranges::any_of(definition, is("__VA_OPT__"))) {
    return std::nullopt;
  }
  if (written.size() == 1) {
    return substitute_arguments(file, definition.subspan(1), {});
  }
  const auto close = std::ranges::find_if(definition, is(")"));
  if (close == definition.end() || written.size() < 3 || definition[1].begin != definition[0].end) {
    return std::nullopt;
  }
  return substitute_arguments(
      file, {close + 1, definition.end()},
      bind_arguments({definition.begin() + 2, close}, written.subspan(2, written.size() - 3)));
}

}  // namespace numoracle::mutators
