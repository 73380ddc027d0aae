#include "mutators/clang/reach.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "compile/toolkit.hpp"

namespace numoracle::mutators::clang {
namespace {

bool has_word(const Span& span, std::string_view word, std::size_t before) {
  const std::span<const Token> tokens = span.tokens();
  return std::any_of(tokens.begin(), tokens.end(), [&](const Token& token) {
    return token.text == word && token.begin < before;
  });
}

bool is_class(Cursor cursor) {
  return cursor.kind == CXCursor_StructDecl || cursor.kind == CXCursor_ClassDecl ||
         cursor.kind == CXCursor_UnionDecl || cursor.kind == CXCursor_ClassTemplate ||
         cursor.kind == CXCursor_ClassTemplatePartialSpecialization;
}

// The header of a narrow type that this file is, or implements; empty for any other.
std::string_view type_header(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const std::string_view header :
       {"cuda_fp16.h", "cuda_bf16.h", "cuda_fp8.h", "cuda_fp6.h", "cuda_fp4.h"}) {
    if (name.starts_with(header)) {
      return header;
    }
  }
  return {};
}

// The class template that this is a deduction guide of; empty for anything else.
std::string guided_class(Cursor cursor) {
  constexpr std::string_view prefix = "<deduction guide for ";
  const std::string name = name_of(cursor);
  return name.starts_with(prefix) ? name.substr(prefix.size(), name.size() - prefix.size() - 1)
                                  : "";
}

// A declaration in a namespace.
struct Item {
  Cursor cursor;
  Span span;
  bool host = false;
  bool kept = false;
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
  }

  void follow_references(Cursor cursor);
  void follow_name(std::string_view name);
  void follow_conditions();
  Reach result();

 private:
  bool is_host(Cursor cursor) const;
  void add_declaration(Cursor cursor);
  void add_scope(Cursor cursor);
  void keep(Item& item);
  void follow_declaration(Cursor target);
  void follow_text(const Span& span, const std::set<std::string>& own_names);
  Span whole(const Item& item) const;
  std::vector<Span> unneeded_includes() const;

  const Parse& parse_;
  const std::deque<SourceFile>& files_;
  std::deque<Item> items_;
  std::vector<Scope> scopes_;
  std::vector<Span> host_members_;
  std::multimap<std::string, Item*, std::less<>> by_name_;
  std::set<std::string, std::less<>> followed_names_;
  std::set<const void*> followed_declarations_;
  std::set<std::string> used_namespaces_;
  std::set<CXFile> used_headers_;
};

bool Search::is_host(Cursor cursor) const {
  if (!is_function(cursor) && cursor.kind != CXCursor_VarDecl) {
    return false;
  }
  for (const Cursor child : children_of(cursor)) {
    if (child.kind == CXCursor_CUDADeviceAttr || child.kind == CXCursor_CUDAGlobalAttr ||
        child.kind == CXCursor_CUDAConstantAttr || child.kind == CXCursor_CUDASharedAttr) {
      return false;
    }
  }
  for (const std::string_view word : {"constexpr", "__managed__"}) {
    if (has_word(parse_.outer_span_of(cursor), word, parse_.place_of(cursor).begin)) {
      return false;
    }
  }
  if (is_function(cursor)) {
    return api().CXXMethod_isDefaulted(cursor) == 0;
  }
  const CXType type = api().getCanonicalType(api().getCursorType(cursor));
  return api().isConstQualifiedType(type) == 0 || api().isPODType(type) == 0;
}

void Search::add_scope(Cursor cursor) {
  const Span span = parse_.outer_span_of(cursor);
  const std::vector<Cursor> children = children_of(cursor);
  for (const Cursor child : children) {
    add_declaration(child);
  }
  const std::span<const Token> tokens = span.tokens();
  const bool braceless = cursor.kind == CXCursor_LinkageSpec && !children.empty() &&
                         parse_.outer_span_of(children.back()).end == span.end;
  if (tokens.empty() || braceless) {
    return;
  }
  const auto brace = std::find_if(tokens.begin(), tokens.end(),
                                  [](const Token& token) { return token.text == "{"; });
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
  Item& item = items_.emplace_back(Item{cursor, span, is_host(cursor)});
  if (item.host) {
    return;
  }
  // A member that is defined outside its class goes with the class.
  const Cursor owner = api().getCursorSemanticParent(cursor);
  by_name_.emplace(name_of(is_class(owner) ? owner : cursor), &item);
  if (cursor.kind == CXCursor_EnumDecl) {
    for (const Cursor constant : children_of(cursor)) {
      by_name_.emplace(name_of(constant), &item);
    }
  }
}

void Search::keep(Item& item) {
  if (item.kept || item.host) {
    return;
  }
  item.kept = true;
  follow_declaration(item.cursor);
  std::set<std::string> own_names;
  walk(item.cursor, [&](Cursor inner) {
    if (is_function(inner) && is_class(api().getCursorSemanticParent(inner)) && is_host(inner)) {
      host_members_.push_back(parse_.outer_span_of(inner));
      return false;
    }
    if (inner.kind == CXCursor_VarDecl || inner.kind == CXCursor_ParmDecl ||
        inner.kind == CXCursor_FieldDecl) {
      own_names.insert(name_of(inner));
    }
    return true;
  });
  follow_references(item.cursor);
  follow_text(item.span, own_names);
}

void Search::follow_references(Cursor cursor) {
  walk(cursor, [&](Cursor inner) {
    if (is_function(inner) && is_class(api().getCursorSemanticParent(inner)) && is_host(inner)) {
      return false;
    }
    if (inner.kind == CXCursor_CXXForRangeStmt) {  // Its calls have neither a cursor nor text.
      follow_name("begin");
      follow_name("end");
    }
    const Cursor target = api().getCursorReferenced(inner);
    for (unsigned i = 0; i < api().getNumOverloadedDecls(target); ++i) {
      follow_declaration(api().getOverloadedDecl(target, i));
    }
    if (target.kind <= CXCursor_LastDecl || target.kind >= CXCursor_FirstExtraDecl) {
      follow_declaration(target);
    }
    return true;
  });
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
  std::string_view previous;
  for (const Token& token : span.tokens()) {
    const auto holds_token = [&](const Span& member) {
      return member.contains({span.file, token.begin, token.end});
    };
    if (token.is_word && !token.skipped && previous != "." && previous != "->" &&
        !own_names.contains(std::string(token.text)) &&
        std::none_of(host_members_.begin(), host_members_.end(), holds_token)) {
      follow_name(token.text);
    }
    previous = token.text;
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
      const Token& token = file.tokens[i];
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

// Clang's extent lacks leading attributes and empty macros, and the final semicolon.
Span Search::whole(const Item& item) const {
  Span span = item.span;
  const auto is_taken = [&](const Token& token) {
    const Span text{span.file, token.begin, token.end};
    const auto in_item = [&](const Item& other) { return other.span.contains(text); };
    const auto in_scope = [&](const Scope& scope) {
      return scope.opening.contains(text) || scope.closing.contains(text);
    };
    return std::any_of(items_.begin(), items_.end(), in_item) ||
           std::any_of(scopes_.begin(), scopes_.end(), in_scope);
  };
  const std::span<const Token> before = span.file->tokens_in(0, span.begin);
  for (std::size_t i = before.size(); i > 0; --i) {
    const Token* token = &before[i - 1];
    if (token->in_directive || token->skipped) {
      continue;
    }
    if (token->text == ";" || token->text == "}" || token->text == "{" || is_taken(*token)) {
      break;
    }
    span.begin = token->begin;
  }
  for (const Token& token : span.file->tokens_in(span.end, span.file->text.size())) {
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

// Large toolkit headers, such as CUB's, take seconds to compile, and some are for the host alone.
std::vector<Span> Search::unneeded_includes() const {
  std::multimap<CXFile, CXFile> graph;
  for (const Include& include : parse_.includes) {
    graph.emplace(include.from, include.included);
  }
  const auto is_optional = [&](CXFile file) {
    const std::string path = take(api().getFileName(file));
    return parse_.entered.contains(file) && path.starts_with(compile::toolkit().root + "/") &&
           type_header(path).empty();
  };
  std::vector<Span> unneeded;
  for (const Include& include : parse_.includes) {
    if (include.span.file == nullptr || parse_.project_file(include.included) != nullptr ||
        !is_optional(include.included)) {
      continue;
    }
    std::vector<CXFile> pending = {include.included};
    std::set<CXFile> seen;
    bool needed = false;
    while (!pending.empty() && !needed) {
      CXFile file = pending.back();
      pending.pop_back();
      if (seen.insert(file).second) {
        needed = used_headers_.contains(file) && is_optional(file);
        for (auto [edge, last] = graph.equal_range(file); edge != last; ++edge) {
          pending.push_back(edge->second);
        }
      }
    }
    if (!needed) {
      unneeded.push_back(include.span);
    }
  }
  return unneeded;
}

// The runs of tokens that are to go. Directives stay, and so do untaken branches between
// declarations, which another compiler may take.
void add_unreached(const SourceFile& file, std::span<const std::pair<Span, bool>> decisions,
                   std::vector<compile::Unreached>& unreached) {
  std::vector<bool> stays;
  stays.reserve(file.tokens.size());
  for (const Token& token : file.tokens) {
    stays.push_back(token.skipped);
  }
  for (const auto& [span, kept] : decisions) {
    if (span.file == &file) {
      const std::span<const Token> tokens = span.tokens();
      std::fill_n(stays.begin() + (tokens.data() - file.tokens.data()), tokens.size(), kept);
    }
  }
  bool in_run = false;
  for (std::size_t i = 0; i < file.tokens.size(); ++i) {
    const Token& token = file.tokens[i];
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
  Reach reach;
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
  for (const Span& member : host_members_) {
    const auto own_item = [&](const Item& item) { return item.span == member; };
    if (std::none_of(items_.begin(), items_.end(), own_item)) {  // Or one macro made both.
      decisions.emplace_back(member, false);
    }
  }
  for (const SourceFile& file : files_) {
    add_unreached(file, decisions, reach.unreached);
  }
  for (const Span& span : unneeded_includes()) {
    reach.unreached.push_back({span.file->name, span.begin, span.end});
  }
  std::set<std::string_view> type_headers;
  for (CXFile file : used_headers_) {
    type_headers.insert(type_header(take(api().getFileName(file))));
  }
  type_headers.erase("");
  for (const std::string_view header : type_headers) {
    reach.type_includes.append("#include <").append(header).append(">\n");
  }
  return reach;
}

}  // namespace

std::vector<Cursor> reached_functions(const Parse& parse, std::span<const Cursor> kernels) {
  std::deque<Cursor> pending;
  std::set<const void*> seen;
  const auto reach = [&](Cursor function) {
    const Cursor definition = api().getCursorDefinition(function);
    if (is_function(definition) && definition.kind != CXCursor_FunctionTemplate &&
        seen.insert(identity(definition)).second) {
      pending.push_back(definition);
    }
  };
  std::for_each(kernels.begin(), kernels.end(), reach);

  std::vector<Cursor> reached;
  while (!pending.empty()) {
    const Cursor function = pending.front();
    pending.pop_front();
    if (parse.in_project(function) && api().CXXMethod_isDefaulted(function) == 0) {
      reached.push_back(function);
    }
    walk(function, [&](Cursor inner) {
      if (is_expression(inner)) {
        reach(api().getCursorReferenced(inner));
      }
      return inner.kind != CXCursor_LambdaExpr && !is_class(inner);
    });
  }
  return reached;
}

Reach find_reach(const Parse& parse, const std::deque<SourceFile>& files,
                 std::span<const Cursor> functions, std::string_view names) {
  Search search(parse, files);
  for (const Cursor address : parse.kernel_addresses) {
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
  search.follow_conditions();
  return search.result();
}

}  // namespace numoracle::mutators::clang
