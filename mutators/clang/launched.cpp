#include "mutators/clang/launched.hpp"

namespace numoracle::mutators::clang {

std::vector<Cursor> kernels_in_reach(Cursor function) {
  std::vector<Cursor> kernels;
  std::deque<Cursor> pending = {function};
  std::set<const void*> seen;
  const auto reach = [&](Cursor declaration) {
    const Cursor definition = api().getCursorDefinition(declaration);
    const bool has_code = definition.kind != CXCursor_FunctionTemplate &&
                          (is_function(definition) || definition.kind == CXCursor_VarDecl);
    if (has_code && seen.insert(identity(definition)).second) {
      if (has_child(definition, CXCursor_CUDAGlobalAttr)) {
        kernels.push_back(definition);
      } else {
        pending.push_back(definition);
      }
    }
  };
  for (; !pending.empty(); pending.pop_front()) {
    walk(pending.front(), [&](Cursor inner) {
      if (is_expression(inner)) {
        reach(api().getCursorReferenced(inner));
      }
      // Any method of an object that is made here may be called through its base.
      if (inner.kind == CXCursor_TypeRef) {
        for (const Cursor member : children_of(api().getCursorReferenced(inner))) {
          if (api().CXXMethod_isVirtual(member) != 0) {
            reach(member);
          }
        }
      }
      return true;
    });
  }
  return kernels;
}

}  // namespace numoracle::mutators::clang
