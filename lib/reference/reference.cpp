#include "reference/reference.hpp"

#include <algorithm>
#include <cmath>

#include "reference/interpreter.hpp"
#include "reference/sites.hpp"
#include "support/embedded.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace numoracle {
EmbeddedFiles standard_references();
}

namespace numoracle::reference {
namespace {

constexpr std::string_view standard_prefix = "std:";
constexpr std::string_view extension = ".ref";

ReferenceText source_of(std::string_view text, std::string file) {
  const std::string name = file.empty() ? "the expression" : file;
  if (text.size() > limits::text_bytes) {
    throw InputError("{}: longer than the limit of {} bytes", name,
                     with_commas(limits::text_bytes));
  }
  return {std::move(file), decode_text(text, name)};
}

Names dimensions_in(const Syntax& syntax, const Expression& extent) {
  Names names = open_names(syntax, extent);
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::count(syntax.dimension_names, name) == 0;
  });
  return names;
}

}  // namespace

Reference Reference::parse(std::string_view text, std::string file) {
  auto syntax = std::make_shared<Syntax>();
  syntax->source = source_of(text, std::move(file));
  syntax->statements = parse_statements(syntax->source);
  open_sites(*syntax);
  resolve_names(*syntax);
  Reference reference;
  reference.syntax_ = std::move(syntax);
  return reference;
}

Reference Reference::load(const std::string& name) {
  if (!name.starts_with(standard_prefix)) {
    if (!file_exists(name) && std::ranges::count(standard_names(), name) > 0) {
      throw InputError("{0}: there is no such file; did you mean 'std:{0}'?", name);
    }
    return parse(read_file(name, limits::text_bytes), name);
  }
  const std::string wanted = name.substr(standard_prefix.size());
  for (const EmbeddedFile& file : standard_references()) {
    if (file.name == wanted + std::string(extension)) {
      return parse(file.contents, name);
    }
  }
  throw InputError("{}: there is no such built-in reference{}", name,
                   suggestion(wanted, standard_names()));
}

const std::string& Reference::file() const {
  return syntax_->source.file;
}

const std::string& Reference::text() const {
  return syntax_->source.text;
}

std::vector<Declaration> Reference::declarations() const {
  Names trailing;
  for (const Statement* statement : syntax_->declarations) {
    for (std::size_t axis = 1; axis < statement->shape.parts.size(); ++axis) {
      trailing.merge(dimensions_in(*syntax_, statement->shape.parts[axis]));
    }
  }
  std::vector<Declaration> declarations;
  for (const Statement* statement : syntax_->declarations) {
    const bool is_scalar = is_scalar_input(*statement);
    declarations.push_back(
        {.name = statement->name,
         .is_output = statement->kind == Statement::Kind::output,
         .is_scalar = is_scalar,
         .has_default = is_scalar && statement->value.kind != Expression::Kind::absent,
         .type = statement->type.text,
         .rank = statement->shape.parts.size()});
    Declaration& declaration = declarations.back();
    if (!is_scalar && !declaration.is_output && statement->value.kind != Expression::Kind::absent) {
      declaration.fill = statement->value.number;
    }
    const Names leading =
        declaration.rank > 0 ? dimensions_in(*syntax_, statement->shape.parts.front()) : Names{};
    if (leading.size() == 1 && !trailing.contains(*leading.begin())) {
      declaration.leading_dimension = *leading.begin();
      declaration.leads_plainly = statement->shape.parts.front().text == *leading.begin();
    }
  }
  return declarations;
}

std::vector<std::string> Reference::type_names() const {
  return syntax_->type_names;
}

std::vector<std::string> Reference::dimension_names() const {
  return syntax_->dimension_names;
}

const std::vector<Site>& Reference::sites() const {
  return syntax_->sites;
}

Reference Reference::pinned(const std::vector<SiteChoice>& choices) const {
  return sites().empty() ? *this : parse(pinned_text(*syntax_, choices), file());
}

std::vector<std::string> standard_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : standard_references()) {
    names.emplace_back(file.name.substr(0, file.name.size() - extension.size()));
  }
  return names;
}

double evaluate_scalar(std::string_view expression, const std::map<std::string, double>& values) {
  Syntax syntax;
  syntax.source = source_of(expression, "");
  const Expression parsed = parse_expression(syntax.source);
  Interpreter interpreter(syntax);
  for (const auto& [name, value] : values) {
    const bool is_whole = value == std::floor(value) && std::abs(value) <= 0x1p53;
    interpreter.define(name, is_whole ? Term::integer(value) : Term::real(value));
  }
  const double result = interpreter.evaluate(parsed).as_number(syntax.source);
  const bool asks_for_infinity = expression.find("inf") != std::string_view::npos;
  if (std::isnan(result) || (std::isinf(result) && !asks_for_infinity)) {
    syntax.source.fail(parsed.where, "this has no finite value");
  }
  return result;
}

}  // namespace numoracle::reference
