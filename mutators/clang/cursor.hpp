// Describes libclang's cursors and types in the terms that the rest of this folder needs.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mutators/clang/library.hpp"
#include "mutators/syntax/tree.hpp"

namespace numoracle::mutators::clang {

using Cursor = CXCursor;

std::string name_of(Cursor cursor);

// The name includes namespaces and classes, but no template arguments.
std::string qualified_name(Cursor declaration);

// Returns a key that every cursor of one declaration has, and no other cursor does.
inline const void* identity(Cursor declaration) {
  return declaration.data[0];
}

std::vector<Cursor> children_of(Cursor cursor);
bool has_child(Cursor cursor, CXCursorKind kind);

// Calls `visit` on each cursor below, and goes under those for which it returns true.
void walk(Cursor cursor, const std::function<bool(Cursor)>& visit);

bool is_class(Cursor cursor);
bool is_function(Cursor cursor);
bool is_expression(Cursor cursor);

std::optional<double> evaluate(Cursor expression);

// Knows the toolkit's and PyTorch's narrow floats and vectors. A reference is what it refers to.
ValueType classify(CXType type);

}  // namespace numoracle::mutators::clang
