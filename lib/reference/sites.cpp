#include "reference/sites.hpp"

#include <algorithm>

#include "reference/lexer.hpp"

namespace numoracle::reference {
namespace {

constexpr std::string_view site_name = "site";

bool defines_helper(const Syntax& syntax, std::string_view name) {
  return std::ranges::any_of(syntax.statements, [name](const Statement& statement) {
    return statement.kind == Statement::Kind::helper && statement.name == name;
  });
}

class SiteOpener {
 public:
  explicit SiteOpener(Syntax& syntax) : syntax_(syntax) {}

  void visit(std::vector<Statement>& block) {
    for (Statement& statement : block) {
      std::ranges::for_each(statement.targets, [this](Expression& target) { visit(target); });
      visit(statement.shape);
      visit(statement.value);
      visit(statement.body);
      visit(statement.otherwise);
    }
  }

 private:
  // A site's operand comes first, so that sites are numbered in the order in which they round.
  void visit(Expression& expression) {
    std::ranges::for_each(expression.parts, [this](Expression& part) { visit(part); });
    if (expression.kind == Expression::Kind::call && expression.text == site_name) {
      open(expression);
    }
  }

  void open(Expression& call) {
    std::vector<Expression>& parts = call.parts;
    const bool has_group = parts.size() == 3 && parts[2].kind == Expression::Kind::keyword &&
                           parts[2].text == "group" &&
                           parts[2].parts.front().kind == Expression::Kind::integer;
    if (parts.size() != (has_group ? 3 : 2) || parts[0].kind == Expression::Kind::keyword ||
        parts[1].kind != Expression::Kind::name) {
      syntax_.source.fail(call.where, "a site is written site(x, bf16) or site(x, bf16, group=1)");
    }
    int number = static_cast<int>(syntax_.sites.size());
    if (has_group) {
      number = groups_.try_emplace(parts[2].parts.front().number, number).first->second;
    }
    if (number == std::ssize(syntax_.sites)) {
      syntax_.sites.push_back({call.where.line, parts[1].text});
    }
    syntax_.site_calls[{call.where.line, call.where.column}] = number;
    call.text = "maybe";
    parts.resize(2);
  }

  Syntax& syntax_;
  std::map<double, int> groups_;
};

// These are the places of the tokens of one call of `site`.
struct SiteCall {
  std::size_t name = 0;
  std::vector<std::size_t> commas;
  std::size_t close = 0;
};

bool is_symbol(const Token& token, std::string_view choices) {
  return token.kind == Token::Kind::symbol && choices.find(token.text) != std::string_view::npos;
}

SiteCall site_call_at(const std::vector<Token>& tokens, std::size_t name) {
  SiteCall call{name, {}, name + 1};
  for (int depth = 1; depth > 0;) {
    const Token& token = tokens[++call.close];
    depth += is_symbol(token, "( [") ? 1 : is_symbol(token, ") ]") ? -1 : 0;
    if (depth == 1 && is_symbol(token, ",")) {
      call.commas.push_back(call.close);
    }
  }
  return call;
}

// Without its site, the operand needs the brackets unless it is one token or a whole statement.
bool needs_brackets(const std::vector<Token>& tokens, const SiteCall& call) {
  const bool is_whole =
      tokens[call.name - 1].text == "=" && tokens[call.close + 1].kind == Token::Kind::newline;
  return tokens[call.name].where.line != tokens[call.close].where.line ||
         !(is_whole || call.commas.front() == call.name + 3);
}

// Gives the new spelling of each token of one call that changes.
void respell(const std::vector<Token>& tokens, const SiteCall& call, SiteChoice choice,
             std::map<std::size_t, std::string_view>& spellings) {
  constexpr std::string_view functions[] = {"", "cast", "maybe", "allow"};
  spellings[call.name] = functions[static_cast<std::size_t>(choice)];
  const std::size_t kept = choice == SiteChoice::skip ? 0 : 1;
  for (std::size_t i = kept < call.commas.size() ? call.commas[kept] : call.close; i < call.close;
       ++i) {
    spellings[i] = "";
  }
  if (choice == SiteChoice::skip && !needs_brackets(tokens, call)) {
    spellings[call.name + 1] = spellings[call.close] = "";
  }
}

// Gives the "model.py:12" at the start of a text, or nothing.
std::string_view leading_place(std::string_view text) {
  for (std::size_t colon = text.find(':', 1); colon != std::string_view::npos;
       colon = text.find(':', colon + 1)) {
    const std::size_t end = std::min(text.find_first_not_of("0123456789", colon + 1), text.size());
    if (end > colon + 1 && (end == text.size() || text[end] == ':' || text[end] == ' ')) {
      return text.substr(0, end);
    }
  }
  return {};
}

}  // namespace

void open_sites(Syntax& syntax) {
  if (defines_helper(syntax, site_name)) {
    return;
  }
  SiteOpener(syntax).visit(syntax.statements);
  for (const std::string_view name : {"cast", "maybe", "allow"}) {
    if (!syntax.sites.empty() && defines_helper(syntax, name)) {
      syntax.source.fail({syntax.sites.front().line, 1},
                         "a site needs the built-in '{}'; give your helper another name", name);
    }
  }
}

std::string pinned_text(const Syntax& syntax, const std::vector<SiteChoice>& choices) {
  const std::vector<Token> tokens = tokenize(syntax.source);
  std::map<std::size_t, std::string_view> spellings;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const auto site = syntax.site_calls.find({tokens[i].where.line, tokens[i].where.column});
    if (tokens[i].text == site_name && site != syntax.site_calls.end()) {
      respell(tokens, site_call_at(tokens, i), choices.at(site->second), spellings);
    }
  }
  const std::string& text = syntax.source.text;
  std::string result;
  std::size_t copied = 0;
  for (const auto& [place, spelling] : spellings) {
    const std::string_view old = tokens[place].text;
    const auto start = static_cast<std::size_t>(old.data() - text.data());
    result.append(text, copied, start - copied).append(spelling);
    copied = start + old.size();
    if (old == "," && text[copied] == ' ') {
      ++copied;
    }
  }
  return result.append(text, copied);
}

std::map<int, std::string> origins_in(const ReferenceText& source) {
  constexpr std::string_view marker = "# from ";
  std::map<int, std::string> origins;
  std::string_view rest = source.text;
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const std::string_view comment = line.substr(std::min(line.find('#'), line.size()));
    if (comment.starts_with(marker) && !leading_place(comment.substr(marker.size())).empty()) {
      origins.emplace(number, leading_place(comment.substr(marker.size())));
    }
  }
  return origins;
}

}  // namespace numoracle::reference
