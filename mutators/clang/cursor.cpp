#include "mutators/clang/cursor.hpp"

#include <algorithm>

namespace numoracle::mutators::clang {
namespace {

struct NamedReal {
  std::string_view name;
  Format format;
  int lanes;
};

constexpr NamedReal named_reals[] = {
    {"float2", Format::f32, 2},
    {"float4", Format::f32, 4},
    {"double2", Format::f64, 2},
    {"__half", Format::f16, 1},
    {"__half2", Format::f16, 2},
    {"__nv_bfloat16", Format::bf16, 1},
    {"__nv_bfloat162", Format::bf16, 2},
    {"__nv_fp8_e4m3", Format::e4m3, 1},
    {"__nv_fp8x2_e4m3", Format::e4m3, 2},
    {"__nv_fp8x4_e4m3", Format::e4m3, 4},
    {"__nv_fp8_e5m2", Format::e5m2, 1},
    {"__nv_fp8x2_e5m2", Format::e5m2, 2},
    {"__nv_fp8x4_e5m2", Format::e5m2, 4},
    {"__nv_fp8_e8m0", Format::e8m0, 1},
    {"__nv_fp4_e2m1", Format::e2m1, 1},
    {"__nv_fp4x2_e2m1", Format::e2m1, 2},
    {"__nv_fp4x4_e2m1", Format::e2m1, 4},
    {"c10::Half", Format::f16, 1},
    {"c10::BFloat16", Format::bf16, 1},
    {"c10::Float8_e4m3fn", Format::e4m3, 1},
    {"c10::Float8_e5m2", Format::e5m2, 1},
};

ValueType classify_record(CXType type) {
  const std::string name = qualified_name(api().getTypeDeclaration(type));
  for (const NamedReal& real : named_reals) {
    if (real.name == name) {
      return {ValueType::Class::real, real.format, real.lanes};
    }
  }
  return {};
}

}  // namespace

std::string name_of(Cursor cursor) {
  return take(api().getCursorSpelling(cursor));
}

std::string qualified_name(Cursor declaration) {
  std::string name;
  for (Cursor scope = declaration;
       scope.kind != CXCursor_TranslationUnit && scope.kind != CXCursor_InvalidFile &&
       scope.kind != CXCursor_NoDeclFound;
       scope = api().getCursorSemanticParent(scope)) {
    std::string part = name_of(scope);
    if (!part.starts_with("operator")) {
      part = part.substr(0, part.find('<'));
    }
    // An unnamed class is spelled with its place. Its members take the name of what holds it.
    if (part.starts_with('(')) {
      name.clear();
    } else if (!part.empty()) {
      name = name.empty() ? part : part.append("::").append(name);
    }
  }
  return name;
}

std::vector<Cursor> children_of(Cursor cursor) {
  std::vector<Cursor> children;
  walk(cursor, [&](Cursor child) {
    children.push_back(child);
    return false;
  });
  return children;
}

bool has_child(Cursor cursor, CXCursorKind kind) {
  const std::vector<Cursor> children = children_of(cursor);
  return std::any_of(children.begin(), children.end(),
                     [&](Cursor child) { return child.kind == kind; });
}

void walk(Cursor cursor, const std::function<bool(Cursor)>& visit) {
  const auto step = [](CXCursor child, CXCursor /*parent*/, CXClientData data) {
    const bool enter = (**static_cast<const std::function<bool(Cursor)>**>(data))(child);
    return enter ? CXChildVisit_Recurse : CXChildVisit_Continue;
  };
  const auto* function = &visit;
  api().visitChildren(cursor, step, static_cast<void*>(&function));
}

bool is_class(Cursor cursor) {
  return cursor.kind == CXCursor_StructDecl || cursor.kind == CXCursor_ClassDecl ||
         cursor.kind == CXCursor_UnionDecl || cursor.kind == CXCursor_ClassTemplate ||
         cursor.kind == CXCursor_ClassTemplatePartialSpecialization;
}

bool is_function(Cursor cursor) {
  switch (cursor.kind) {
    case CXCursor_FunctionDecl:
    case CXCursor_FunctionTemplate:
    case CXCursor_CXXMethod:
    case CXCursor_Constructor:
    case CXCursor_Destructor:
    case CXCursor_ConversionFunction:
      return true;
    default:
      return false;
  }
}

bool is_expression(Cursor cursor) {
  return api().isExpression(cursor.kind) != 0 || cursor.kind == CXCursor_BuiltinBitCastExpr;
}

std::optional<double> evaluate(Cursor expression) {
  CXEvalResult result = api().Cursor_Evaluate(expression);
  if (result == nullptr) {
    return std::nullopt;
  }
  std::optional<double> value;
  if (api().EvalResult_getKind(result) == CXEval_Float) {
    value = api().EvalResult_getAsDouble(result);
  } else if (api().EvalResult_getKind(result) == CXEval_Int) {
    value = static_cast<double>(api().EvalResult_getAsLongLong(result));
  }
  api().EvalResult_dispose(result);
  return value;
}

ValueType classify(CXType type) {
  type = api().getCanonicalType(type);
  if (type.kind > CXType_Bool && type.kind <= CXType_Int128) {
    return {ValueType::Class::integer};
  }
  switch (type.kind) {
    case CXType_Bool:
      return {ValueType::Class::boolean};
    case CXType_Enum:
      return {ValueType::Class::integer};
    case CXType_Float:
      return {ValueType::Class::real, Format::f32};
    case CXType_Double:
      return {ValueType::Class::real, Format::f64};
    case CXType_Pointer:
      return {ValueType::Class::pointer};
    case CXType_LValueReference:
    case CXType_RValueReference:
      return classify(api().getPointeeType(type));
    case CXType_Record:
      return classify_record(type);
    default:
      return {};
  }
}

}  // namespace numoracle::mutators::clang
