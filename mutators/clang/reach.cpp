#include "mutators/clang/reach.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <set>
#include <utility>

#include "mutators/clang/host_code.hpp"
#include "mutators/clang/system_headers.hpp"

namespace numoracle::mutators::clang {
namespace {

// The class template that this is a deduction guide of; empty for anything else.
std::string guided_class(Cursor cursor) {
  constexpr std::string_view prefix = "<deduction guide for ";
  const std::string name = name_of(cursor);
  return name.starts_with(prefix) ? name.substr(prefix.size(), name.size() - prefix.size() - 1)
                                  : "";
}

// Whether this is one of the standard names for an integer type, which every compiler has.
bool is_integer_alias(Cursor declaration) {
  const std::string name = name_of(declaration);
  return name == "size_t" || name == "ptrdiff_t" ||
         (name.ends_with("_t") && (name.starts_with("int") || name.starts_with("uint")));
}

// A declaration in a namespace, or a host method of a class that is kept.
struct Item {
  Cursor cursor;
  Span span;
  bool host = false;
  bool kept = false;
  Span body;  // A host function is kept without this.

  Span head() const {
    return {span.file, span.begin, body.file == nullptr ? span.end : body.begin};
  }
};

// A namespace or an `extern "C"` block, which stays only if something in it does.
struct Scope {
  Span span;
  Span opening;
  Span closing;
};

// Follows both the references that clang resolved and the names in the text. The first finds
// operators and pasted names; the second finds what an untaken `if constexpr` still has to name.
class Search {
 public:
  Search(const Parse& parse, const std::deque<SourceFile>& files) : parse_(parse), files_(files) {
    for (const Cursor cursor : parse.declarations) {
      add_declaration(cursor);
    }
    tests_target_ = std::ranges::any_of(files, [](const SourceFile& file) {
      return file.text.find("__CUDA_ARCH") != std::string::npos;
    });
  }

  void follow_references(Cursor cursor);
  void follow_name(std::string_view name);
  void follow_conditions();
  void keep_unnamed();
  Reach result();

 private:
  void add_declaration(Cursor cursor);
  void add_scope(Cursor cursor);
  Item& add_host(std::deque<Item>& list, Cursor cursor);
  void keep(Item& item);
  void keep_host(Item& item);
  void follow_unevaluated(std::string_view name, bool is_member);
  void follow_untaken(std::string_view name);
  bool has_error(const Span& span) const;
  bool is_kept(const Span& place) const;
  std::optional<int> kept_names_in(const Item& item, const Span& head) const;
  bool specialises_library(const Item& item) const;
  std::vector<Span> lost_aliases() const;
  std::set<std::string> own_names(Cursor cursor) const;
  void follow_reference(Cursor cursor);
  void follow_declaration(Cursor target);
  void follow_text(const Span& span, const std::set<std::string>& own_names);
  Span whole(const Item& item) const;

  const Parse& parse_;
  const std::deque<SourceFile>& files_;
  std::deque<Item> items_;
  std::vector<Scope> scopes_;
  std::deque<Item> host_methods_;
  std::multimap<std::string, Item*, std::less<>> host_by_name_;
  std::set<std::pair<std::string, bool>> unevaluated_names_;  // True marks the name of a member.
  bool tests_target_ = false;
  std::multimap<std::string, Item*, std::less<>> by_name_;
  std::set<std::string, std::less<>> followed_names_;
  std::set<const void*> followed_declarations_;
  std::set<std::string> used_namespaces_;
  std::set<CXFile> used_headers_;
};

void Search::add_scope(Cursor cursor) {
  const Span span = parse_.outer_span_of(cursor);
  const std::vector<Cursor> children = children_of(cursor);
  for (const Cursor child : children) {
    add_declaration(child);
  }
  const std::span<const SourceToken> tokens = span.tokens();
  const bool braceless = cursor.kind == CXCursor_LinkageSpec && !children.empty() &&
                         parse_.outer_span_of(children.back()).end == span.end;
  if (tokens.empty() || braceless) {
    return;
  }
  const auto brace = std::find_if(tokens.begin(), tokens.end(),
                                  [](const SourceToken& token) { return token.text == "{"; });
  Scope scope{span,
              {span.file, span.begin, brace == tokens.end() ? span.begin : brace->end},
              {span.file, tokens.back().begin, span.end}};
  if (const Expansion* macro = expansion_at({span.file, span.begin, span.begin + 1})) {
    scope.opening.end = macro->end;
  }
  if (const Expansion* macro = expansion_at(scope.closing)) {
    scope.closing.begin = macro->begin;
  }
  scopes_.push_back(scope);
}

void Search::add_declaration(Cursor cursor) {
  if (cursor.kind == CXCursor_Namespace || cursor.kind == CXCursor_LinkageSpec) {
    return add_scope(cursor);
  }
  const Span span = parse_.outer_span_of(cursor);
  if (span.tokens().empty() ||
      (cursor.kind >= CXCursor_FirstAttr && cursor.kind <= CXCursor_LastAttr)) {
    return;
  }
  if (const std::string guided = guided_class(cursor); !guided.empty()) {
    by_name_.emplace(guided, &items_.emplace_back(Item{cursor, span}));
    return;
  }
  if (is_host(parse_, cursor)) {
    add_host(items_, cursor);
    return;
  }
  Item& item = items_.emplace_back(Item{cursor, span});
  // A member that is defined outside its class goes with the class.
  const Cursor owner = api().getCursorSemanticParent(cursor);
  by_name_.emplace(name_of(is_class(owner) ? owner : cursor), &item);
  if (cursor.kind == CXCursor_EnumDecl) {
    for (const Cursor constant : children_of(cursor)) {
      by_name_.emplace(name_of(constant), &item);
    }
  }
}

Item& Search::add_host(std::deque<Item>& list, Cursor cursor) {
  Item& item =
      list.emplace_back(Item{.cursor = cursor, .span = parse_.outer_span_of(cursor), .host = true});
  if (is_function(cursor)) {
    item.body = removable_body(parse_, cursor);
    host_by_name_.emplace(name_of(cursor), &item);
  }
  return item;
}

bool Search::has_error(const Span& span) const {
  return std::ranges::any_of(parse_.errors,
                             [&](const auto& error) { return span.contains(error.where); });
}

bool Search::is_kept(const Span& place) const {
  return std::ranges::any_of(items_, [&](const Item& item) {
    return item.kept && item.span.contains({place.file, place.begin, place.begin + 1});
  });
}

// The definition of a method outside its class adds nothing to the declaration inside.
void Search::keep_host(Item& item) {
  const Cursor owner = api().getCursorSemanticParent(item.cursor);
  const bool outside_class = is_class(owner) && !parse_.outer_span_of(owner).contains(item.span);
  if (item.kept || outside_class || has_error(item.head())) {
    return;
  }
  item.kept = true;
  for (const Cursor child : children_of(item.cursor)) {
    if (item.head().contains(parse_.outer_span_of(child))) {
      follow_reference(child);
      follow_references(child);
    }
  }
  follow_text(item.head(), own_names(item.cursor));
}

void Search::keep(Item& item) {
  if (item.kept || item.host) {
    return;
  }
  item.kept = true;
  follow_declaration(item.cursor);
  walk(item.cursor, [&](Cursor inner) {
    if (!is_host_method(parse_, inner)) {
      return true;
    }
    Item& method = add_host(host_methods_, inner);
    if (unevaluated_names_.contains({name_of(inner), true})) {
      keep_host(method);
    }
    return false;
  });
  follow_references(item.cursor);
  follow_text(item.span, own_names(item.cursor));
}

std::set<std::string> Search::own_names(Cursor cursor) const {
  std::set<std::string> names;
  walk(cursor, [&](Cursor inner) {
    if (inner.kind == CXCursor_VarDecl || inner.kind == CXCursor_ParmDecl ||
        inner.kind == CXCursor_FieldDecl) {
      names.insert(name_of(inner));
    }
    return !is_host_method(parse_, inner);
  });
  return names;
}

void Search::follow_references(Cursor cursor) {
  walk(cursor, [&](Cursor inner) {
    if (is_host_method(parse_, inner)) {
      return false;
    }
    follow_reference(inner);
    return true;
  });
}

void Search::follow_reference(Cursor cursor) {
  if (cursor.kind == CXCursor_CXXForRangeStmt) {  // Its calls have neither a cursor nor text.
    follow_name("begin");
    follow_name("end");
  }
  const Cursor target = api().getCursorReferenced(cursor);
  for (unsigned i = 0; i < api().getNumOverloadedDecls(target); ++i) {
    follow_declaration(api().getOverloadedDecl(target, i));
  }
  if (target.kind > CXCursor_LastDecl && target.kind < CXCursor_FirstExtraDecl) {
    return;
  }
  follow_declaration(target);
  const Span place = cursor.kind == CXCursor_DeclRefExpr ? parse_.place_of(target) : Span{};
  if (place.file != nullptr && is_host(parse_, target)) {
    for (Item& item : items_) {
      if (item.host && item.head().contains({place.file, place.begin, place.begin + 1})) {
        keep_host(item);
      }
    }
  }
}

void Search::follow_declaration(Cursor target) {
  if (!followed_declarations_.insert(identity(target)).second) {
    return;
  }
  for (Cursor scope = api().getCursorSemanticParent(target); scope.kind <= CXCursor_LastDecl;
       scope = api().getCursorSemanticParent(scope)) {
    if (scope.kind == CXCursor_Namespace) {
      used_namespaces_.insert(name_of(scope));
    }
  }
  const Span place = parse_.place_of(target);
  if (target.kind == CXCursor_Namespace) {
    return;
  }
  if (place.file == nullptr) {
    used_headers_.insert(parse_.file_of(target));
    return;
  }
  for (Item& item : items_) {
    if (item.span.contains({place.file, place.begin, place.begin + 1})) {
      keep(item);
    }
  }
  // Its other declarations, overloads and specialisations.
  if (is_function(target) && !is_class(api().getCursorSemanticParent(target))) {
    follow_name(name_of(target));
  }
}

void Search::follow_text(const Span& span, const std::set<std::string>& own_names) {
  const std::span<const SourceToken> tokens = span.tokens();
  const std::vector<bool> unevaluated = unevaluated_tokens(parse_, span);
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const SourceToken& token = tokens[i];
    const auto hides_token = [&](const Item& method) {
      const Span text{span.file, token.begin, token.end};
      return method.span.contains(text) && !method.span.contains(span);
    };
    if (!token.is_word || std::ranges::any_of(host_methods_, hides_token)) {
      continue;
    }
    const std::string_view previous = i == 0 ? "" : tokens[i - 1].text;
    const bool is_member = previous == "." || previous == "->";
    const bool is_free = !is_member && !own_names.contains(std::string(token.text));
    if (token.skipped) {
      if (is_free && tests_target_) {
        follow_untaken(token.text);
      }
      continue;
    }
    if (is_free) {
      follow_name(token.text);
    }
    if (unevaluated[i] && (is_member || is_free)) {
      follow_unevaluated(token.text, true);
      if (is_free) {
        follow_unevaluated(token.text, false);
      }
    }
  }
}

void Search::follow_unevaluated(std::string_view name, bool is_member) {
  if (!unevaluated_names_.emplace(name, is_member).second) {
    return;
  }
  std::vector<Item*> named;  // Keeping one may add to the map.
  for (auto [item, last] = host_by_name_.equal_range(name); item != last; ++item) {
    named.push_back(item->second);
  }
  for (Item* item : named) {
    if (is_class(api().getCursorSemanticParent(item->cursor)) == is_member &&
        item->cursor.kind != CXCursor_Constructor) {
      keep_host(*item);
    }
  }
}

// A bundle may run on a device that takes another branch of `#if __CUDA_ARCH__`. A type that such a
// branch names could be the host's, so only functions and constants are kept for it.
void Search::follow_untaken(std::string_view name) {
  for (auto [named, last] = by_name_.equal_range(name); named != last; ++named) {
    Item& item = *named->second;
    if ((is_function(item.cursor) || item.cursor.kind == CXCursor_VarDecl) &&
        !is_class(api().getCursorSemanticParent(item.cursor)) && !has_error(item.span)) {
      keep(item);
    }
  }
}

void Search::follow_name(std::string_view name) {
  if (!followed_names_.emplace(name).second) {
    return;
  }
  for (auto [item, last] = by_name_.equal_range(name); item != last; ++item) {
    keep(*item->second);
  }
  for (auto [macro, last] = parse_.macros.equal_range(name); macro != last; ++macro) {
    used_headers_.insert(macro->second.file);
    follow_text(macro->second.span, {});
  }
}

// A condition must come out the same without the headers that are dropped.
void Search::follow_conditions() {
  for (const SourceFile& file : files_) {
    bool in_condition = false;
    for (std::size_t i = 1; i < file.tokens.size(); ++i) {
      const SourceToken& token = file.tokens[i];
      if (file.tokens[i - 1].text == "#") {
        in_condition = token.text.starts_with("if") || token.text.starts_with("elif");
      } else if (in_condition && token.in_directive && token.is_word) {
        for (auto [macro, last] = parse_.macros.equal_range(token.text); macro != last; ++macro) {
          used_headers_.insert(macro->second.file);
        }
      }
    }
  }
}

// How often `head`, the start of an item, names a declaration of the project. Nothing is returned
// if it names something that the compiler would not have.
std::optional<int> Search::kept_names_in(const Item& item, const Span& head) const {
  const auto is_foreign_macro = [&](const Expansion& use) {
    return head.contains({head.file, use.begin, use.end}) && !use.of_project &&
           !use.name.starts_with("__");
  };
  if (head.file == nullptr || api().isInvalidDeclaration(item.cursor) != 0 || has_error(head) ||
      std::ranges::any_of(head.file->expansions, is_foreign_macro)) {
    return std::nullopt;
  }
  int count = 0;
  bool available = true;
  walk(item.cursor, [&](Cursor inner) {
    const bool names = inner.kind == CXCursor_TypeRef || inner.kind == CXCursor_TemplateRef ||
                       inner.kind == CXCursor_DeclRefExpr;
    if (names && head.contains(parse_.outer_span_of(inner))) {
      const Cursor target = api().getCursorReferenced(inner);
      const Span place = parse_.place_of(target);
      if (place.file == nullptr) {
        available &= used_headers_.contains(parse_.file_of(target)) || is_integer_alias(target);
      } else if (!item.span.contains(place)) {
        available &= is_kept(place);
        ++count;
      }
    }
    return inner.kind != CXCursor_CompoundStmt;
  });
  return available ? std::optional(count) : std::nullopt;
}

// A class with nothing but host methods, such as std::hash<T>, says nothing to a kernel.
bool Search::specialises_library(const Item& item) const {
  const Cursor pattern = api().getSpecializedCursorTemplate(item.cursor);
  if (!is_class(item.cursor) || !is_class(pattern) || parse_.in_project(pattern)) {
    return false;
  }
  const auto has_effect = [&](Cursor child) {
    return child.kind == CXCursor_CXXBaseSpecifier || child.kind == CXCursor_VarDecl ||
           child.kind == CXCursor_TypedefDecl || child.kind == CXCursor_TypeAliasDecl ||
           child.kind == CXCursor_EnumDecl || (is_function(child) && !is_host(parse_, child));
  };
  const std::span<const SourceToken> tokens = item.span.tokens();
  const auto end = std::ranges::find_if(
      tokens, [](const SourceToken& token) { return token.text == "{" || token.text == ":"; });
  if (end == tokens.end() || std::ranges::none_of(children_of(item.cursor), has_effect)) {
    return false;
  }
  const auto count = kept_names_in(item, {item.span.file, item.span.begin, end->begin});
  return count && (*count > 0 || used_headers_.contains(parse_.file_of(pattern)));
}

// A library's template can observe what no text of the project names: a specialisation of its
// trait, an operator, or whether a class has some method. These stay if they concern what is kept.
void Search::keep_unnamed() {
  const auto is_operator = [&](const Item& item) {
    return is_function(item.cursor) && name_of(item.cursor).starts_with("operator") &&
           !is_class(api().getCursorSemanticParent(item.cursor)) &&
           kept_names_in(item, item.head()).value_or(0) > 0;
  };
  for (std::size_t before = 0; before != followed_declarations_.size();) {
    before = followed_declarations_.size();
    for (Item& item : items_) {
      if (!item.kept && (is_operator(item) || specialises_library(item))) {
        item.host ? keep_host(item) : keep(item);
      }
    }
  }
  for (Item& method : host_methods_) {
    method.kept = method.kept || kept_names_in(method, method.head());
  }
}

// Clang drops an alias of a type that it does not know. If one is needed, it stays, so that the
// compiler's error names that type.
std::vector<Span> Search::lost_aliases() const {
  std::vector<Span> aliases;
  for (const auto& error : parse_.errors) {
    if (error.where.file == nullptr) {
      continue;
    }
    const std::vector<SourceToken>& tokens = error.where.file->tokens;
    const auto at = tokens.begin() + std::ssize(error.where.file->tokens_in(0, error.where.begin));
    const auto end = std::find_if(at, tokens.end(), [](auto& token) { return token.text == ";"; });
    auto begin = at;
    while (begin != tokens.begin() && begin[-1].text != ";" && begin[-1].text != "using") {
      --begin;
    }
    if (begin == tokens.begin() || end == tokens.end() || begin[-1].text != "using" ||
        !followed_names_.contains(begin->text)) {
      continue;
    }
    const Span alias{error.where.file, begin[-1].begin, end->end};
    if (std::ranges::none_of(items_, [&](auto& item) { return item.span.contains(alias); })) {
      aliases.push_back(alias);
    }
  }
  return aliases;
}

// Clang's extent lacks leading attributes and empty macros, and the final semicolon.
Span Search::whole(const Item& item) const {
  Span span = item.span;
  const auto is_taken = [&](const SourceToken& token) {
    const Span text{span.file, token.begin, token.end};
    const auto in_item = [&](const Item& other) { return other.span.contains(text); };
    const auto in_scope = [&](const Scope& scope) {
      return scope.opening.contains(text) || scope.closing.contains(text);
    };
    return std::any_of(items_.begin(), items_.end(), in_item) ||
           std::any_of(scopes_.begin(), scopes_.end(), in_scope);
  };
  const std::span<const SourceToken> before = span.file->tokens_in(0, span.begin);
  for (std::size_t i = before.size(); i > 0; --i) {
    const SourceToken* token = &before[i - 1];
    if (token->in_directive || token->skipped) {
      continue;
    }
    if (token->text == ";" || token->text == "}" || token->text == "{" || is_taken(*token)) {
      break;
    }
    span.begin = token->begin;
  }
  for (const SourceToken& token : span.file->tokens_in(span.end, span.file->text.size())) {
    if (token.text == ";" && !token.in_directive && !token.skipped) {
      span.end = token.end;
      break;
    }
    if ((is_function(item.cursor) && item.span.tokens().back().text == "}") || is_taken(token)) {
      break;
    }
  }
  return span;
}

// The runs of tokens that are to go. Directives stay, and so do untaken branches between
// declarations, which another compiler may take.
void add_unreached(const SourceFile& file, std::span<const std::pair<Span, bool>> decisions,
                   std::vector<compile::Unreached>& unreached) {
  std::vector<bool> stays;
  stays.reserve(file.tokens.size());
  for (const SourceToken& token : file.tokens) {
    stays.push_back(token.skipped);
  }
  for (const auto& [span, kept] : decisions) {
    if (span.file == &file) {
      const std::span<const SourceToken> tokens = span.tokens();
      std::fill_n(stays.begin() + (tokens.data() - file.tokens.data()), tokens.size(), kept);
    }
  }
  bool in_run = false;
  for (std::size_t i = 0; i < file.tokens.size(); ++i) {
    const SourceToken& token = file.tokens[i];
    const bool goes = !stays[i] && !token.in_directive;
    if (goes && in_run) {
      unreached.back().end = token.end;
    } else if (goes) {
      unreached.push_back({file.name, token.begin, token.end});
    }
    in_run = goes;
  }
}

Reach Search::result() {
  for (Item& item : items_) {
    if (item.cursor.kind == CXCursor_UsingDirective &&
        used_namespaces_.contains(std::string(item.span.tokens().back().text))) {
      keep(item);
    }
  }
  Reach reach{.kept = lost_aliases()};
  std::vector<std::pair<Span, bool>> decisions;  // A later one overrides an earlier.
  for (const Item& item : items_) {
    if (item.kept) {
      reach.kept.push_back(whole(item));
    } else {
      decisions.emplace_back(item.span, false);
    }
  }
  // A file that is included inside a declaration is a part of it.
  for (const Include& include : parse_.includes) {
    const auto holds = [&](const Span& span) { return span.contains(include.span); };
    const SourceFile* file = parse_.project_file(include.included);
    if (file != nullptr && std::any_of(reach.kept.begin(), reach.kept.end(), holds)) {
      reach.kept.push_back({file, 0, file->text.size()});
    }
  }
  for (const Span& span : reach.kept) {
    decisions.emplace_back(span, true);
  }
  for (const Scope& scope : scopes_) {
    const auto inside = [&](const Span& span) { return scope.span.contains(span); };
    const auto holds = [&](const Include& include) { return inside(include.span); };
    if (std::any_of(reach.kept.begin(), reach.kept.end(), inside) ||
        std::any_of(parse_.includes.begin(), parse_.includes.end(), holds)) {
      decisions.emplace_back(scope.opening, true);
      decisions.emplace_back(scope.closing, true);
    }
  }
  std::vector<Span> bodies;
  const auto reduce_to_declaration = [&](const Item& item) {
    decisions.emplace_back(host_annotation(parse_, item.cursor), false);
    decisions.emplace_back(item.body, false);
    bodies.push_back(item.body);
  };
  for (const Item& item : items_) {
    if (item.host && item.kept) {
      reduce_to_declaration(item);
    }
  }
  for (const Item& method : host_methods_) {
    const auto own_item = [&](const Item& item) { return item.span == method.span; };
    if (method.kept) {
      reduce_to_declaration(method);
    } else if (std::ranges::none_of(items_, own_item)) {  // One macro may have made both.
      decisions.emplace_back(method.span, false);
    }
  }
  for (const SourceFile& file : files_) {
    add_unreached(file, decisions, reach.unreached);
  }
  for (compile::Unreached& range : reach.unreached) {
    range.is_body = std::ranges::any_of(bodies, [&](const Span& body) {
      return body.file != nullptr && body.file->name == range.file && body.begin == range.begin;
    });
  }
  for (const Span& span : unneeded_includes(parse_, used_headers_)) {
    reach.unreached.push_back({span.file->name, span.begin, span.end});
  }
  reach.type_includes = type_includes(used_headers_);
  return reach;
}

}  // namespace

Reach find_reach(const Parse& parse, const std::deque<SourceFile>& files,
                 std::span<const Cursor> functions, std::string_view names) {
  Search search(parse, files);
  for (const auto& [index, address] : parse.kernel_addresses) {
    search.follow_references(address);
  }
  for (const Cursor function : functions) {
    search.follow_references(function);
  }
  std::string word;
  for (const char letter : std::string(names) + ' ') {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_') {
      word += letter;
    } else if (!word.empty()) {
      search.follow_name(std::exchange(word, ""));
    }
  }
  search.keep_unnamed();
  search.follow_conditions();
  return search.result();
}

}  // namespace numoracle::mutators::clang
