#include "mutators/clang/calls.hpp"

#include <algorithm>

namespace numoracle::mutators::clang {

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

}  // namespace numoracle::mutators::clang
