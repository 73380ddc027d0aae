#include "mutators/clang/host_code.hpp"

#include <algorithm>
#include <ranges>

namespace numoracle::mutators::clang {
namespace {

bool has_word(const Span& span, std::string_view word, std::size_t before) {
  const std::span<const SourceToken> tokens = span.tokens();
  return std::any_of(tokens.begin(), tokens.end(), [&](const SourceToken& token) {
    return token.text == word && token.begin < before;
  });
}

bool takes_unevaluated_operand(const SourceToken& token) {
  constexpr std::string_view keywords[] = {"decltype", "sizeof", "noexcept",
                                           "requires", "typeof", "__typeof__"};
  return std::ranges::count(keywords, token.text) > 0;
}

// Whether the token passes the test, or names a macro of the project that holds one that does.
bool is_or_expands_to(const Parse& parse, const SourceToken& token,
                      bool (*test)(const SourceToken&)) {
  for (auto [macro, last] = parse.macros.equal_range(token.text); macro != last; ++macro) {
    if (std::ranges::any_of(macro->second.span.tokens(), test)) {
      return true;
    }
  }
  return test(token);
}

}  // namespace

bool is_host(const Parse& parse, Cursor cursor) {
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
    if (has_word(parse.outer_span_of(cursor), word, parse.place_of(cursor).begin)) {
      return false;
    }
  }
  if (is_function(cursor)) {
    return api().CXXMethod_isDefaulted(cursor) == 0;
  }
  const CXType type = api().getCanonicalType(api().getCursorType(cursor));
  return api().isConstQualifiedType(type) == 0 || api().isPODType(type) == 0;
}

bool is_host_method(const Parse& parse, Cursor cursor) {
  return is_function(cursor) && is_class(api().getCursorSemanticParent(cursor)) &&
         is_host(parse, cursor);
}

Span removable_body(const Parse& parse, Cursor function) {
  const std::vector<Cursor> children = children_of(function);
  const auto statement = std::ranges::find_if(children, [](Cursor child) {
    return child.kind == CXCursor_CompoundStmt || child.kind == CXCursor_CXXTryStmt;
  });
  Span body = statement == children.end() ? Span{} : parse.outer_span_of(*statement);
  const std::size_t name = parse.place_of(function).begin;
  if (body.file == nullptr || body.begin <= name) {
    return {};  // A macro may have made the whole function.
  }
  bool trailing_type = false;
  int depth = 0;
  for (const SourceToken& token : body.file->tokens_in(name, body.begin)) {
    depth += token.text == "(" ? 1 : token.text == ")" ? -1 : 0;
    trailing_type = trailing_type || (depth == 0 && token.text == "->");
    if (depth == 0 && token.text == ":") {
      body.begin = token.begin;
      break;
    }
  }
  const bool deduced = has_word(parse.outer_span_of(function), "auto", name) && !trailing_type;
  // An empty constructor allows a __shared__ or __constant__ variable of its class.
  return deduced || body.tokens().size() == 2 ? Span{} : body;
}

// Clang's extent of a declaration may lack its leading macros, so this reads back from the name.
Span host_annotation(const Parse& parse, Cursor declaration) {
  const Span name = parse.place_of(declaration);
  const auto is_annotation = [](const SourceToken& token) {
    return token.text == "__host__" || token.text == "C10_HOST";
  };
  const auto before =
      name.file == nullptr ? std::span<const SourceToken>() : name.file->tokens_in(0, name.begin);
  for (const SourceToken& token : std::views::reverse(before)) {
    if (token.in_directive || token.skipped) {
      continue;
    }
    if (token.text == ";" || token.text == "{" || token.text == "}") {
      break;
    }
    if (is_or_expands_to(parse, token, is_annotation)) {
      return {name.file, token.begin, token.end};
    }
  }
  return {};
}

std::vector<bool> unevaluated_tokens(const Parse& parse, const Span& span) {
  std::vector<bool> unevaluated;
  int depth = 0;
  bool opening = false;
  bool in_requirement = false;  // The operand of `requires (T a) { ... }` has two brackets.
  for (const SourceToken& token : span.tokens()) {
    unevaluated.push_back(depth > 0);
    if (token.text == "(" || token.text == "{") {
      depth += depth > 0 || opening ? 1 : 0;
      opening = false;
    } else if (depth > 0) {
      depth -= token.text == ")" || token.text == "}" ? 1 : 0;
      opening = depth == 0 && in_requirement && token.text == ")";
    } else {
      opening = token.is_word && is_or_expands_to(parse, token, takes_unevaluated_operand);
      in_requirement = token.text == "requires";
    }
  }
  return unevaluated;
}

}  // namespace numoracle::mutators::clang
